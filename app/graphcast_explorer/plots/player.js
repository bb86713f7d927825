const SETTLING_MS = 250 // of rest on a remembered frame, after which the server is told
const PATIENCE_MS = 400 // for a frame's slower parts, while playing

export function render({ model, view }) {
  const root = Object.assign(document.createElement("div"), { className: "player" })
  const button = root.appendChild(document.createElement("button"))
  const track = root.appendChild(Object.assign(document.createElement("div"), { className: "track" }))
  const slider = track.appendChild(document.createElement("input"))
  Object.assign(slider, { type: "range", ariaLabel: model.subject })
  const cache = FrameCache.of(view.model.document)

  let shown = model.value // which is ahead of the server's while frames come from the cache
  let asked = null // the value whose answer is awaited
  let isPausing = false
  let [timer, movedAt, isUpdating] = [null, 0, false]

  const player = {
    tellTheServer() {
      if (asked !== null || shown === model.value) return
      model.send_msg({ value: (asked = shown), while_playing: model.playing && !isPausing })
    },
    // Once a message from the server has been applied whole.
    update() {
      if (!isUpdating) queueMicrotask(() => ((isUpdating = false), update()))
      isUpdating = true
    },
  }

  function moveTo(value) {
    if (model.remembers) cache.takeFor(player)
    if (asked === null) cache.keep(player, model.value)
    shown = value
    update()
  }

  function playOn() {
    if (root.checkVisibility?.({ visibilityProperty: true }) === false) return (timer = setTimeout(playOn, SETTLING_MS))
    const [now, due] = [performance.now(), movedAt + 1000 * model.seconds]
    if (now < due || (!cache.isComplete && now < movedAt + PATIENCE_MS)) {
      timer = setTimeout(playOn, Math.max(due - now, 10))
      return
    }
    // When it is a frame late, it asks for the next before painting this one, and so catches up.
    movedAt = Math.max(due, now - 1000 * model.seconds)
    moveTo(shown < model.ready ? shown + 1 : model.start)
  }

  function update() {
    clearTimeout(timer)
    shown = Math.max(model.start, Math.min(shown, Math.max(model.ready, model.value)))
    boxes.forEach((box, i) => box.classList.toggle("current", model.start + i === shown))
    slider.ariaValueText = model.stops[shown - model.start] ?? null
    button.textContent = model.playing ? "Pause" : model.caption
    button.classList.toggle("playing", model.playing)
    button.disabled = slider.disabled = !model.ready
    Object.assign(slider, { min: model.start, max: model.end, value: shown })

    if (asked === null) cache.keep(player, model.value)
    const isRemembered = shown !== model.value && cache.show(player, shown)
    if (shown === model.value) cache.showTheServers(player)
    else if (!isRemembered) player.tellTheServer()
    if (asked !== null) return
    if (model.playing && !isPausing) timer = setTimeout(playOn)
    else timer = setTimeout(player.tellTheServer, SETTLING_MS)
  }

  let boxes = []
  function layOut() {
    boxes.forEach((box) => box.remove())
    boxes = model.stops.map((textContent, i) => {
      const box = Object.assign(document.createElement("div"), { textContent, className: "stop" })
      box.classList.toggle("word", isNaN(textContent))
      return track.appendChild(box)
    })
    player.update()
  }

  button.onclick = () => {
    isPausing = model.playing
    player.tellTheServer()
    model.send_msg({ playing: !model.playing })
    update()
  }
  slider.oninput = () => moveTo(slider.valueAsNumber)
  slider.onchange = track.onpointerup = player.tellTheServer

  // The track follows the pointer, since a slider's own drag ends whenever Bokeh lays the page out.
  function follow({ clientX, clientY }) {
    const { left, width, height } = slider.getBoundingClientRect()
    const share = (clientX - left - height / 2) / (width - height) // The thumb is as wide as it is high.
    const gaps = boxes.map((box) => {
      const { left, right, top, bottom } = box.getBoundingClientRect() // They may wrap.
      return Math.hypot(Math.max(left - clientX, 0, clientX - right), Math.max(top - clientY, 0, clientY - bottom))
    })
    const index = boxes.length ? gaps.indexOf(Math.min(...gaps)) : Math.round(share * (model.end - model.start))
    if (model.start + index !== shown) moveTo(model.start + index)
  }
  track.onpointerdown = (event) => {
    if (event.button || slider.disabled) return
    event.preventDefault()
    slider.focus({ focusVisible: false })
    track.setPointerCapture(event.pointerId)
    follow(event)
  }
  track.onpointermove = (event) => track.hasPointerCapture(event.pointerId) && follow(event)

  // Remembered frames would play on under a changed setting, and keep the browser too busy to hear of it.
  const removal = new AbortController()
  const onGesture = (event) => model.playing && !event.composedPath().includes(root) && cache.forget()
  for (const type of ["click", "input", "keydown"]) addEventListener(type, onGesture, { capture: true, signal: removal.signal })

  function takeTheAnswer() {
    if (shown === asked) shown = model.value
    asked = null
    update()
    // The server then draws the next frame while the browser paints this one.
    if (model.playing && !isPausing && asked === null) clearTimeout(timer), playOn()
  }
  model.on("answers", () => queueMicrotask(takeTheAnswer))
  model.on("value", () => (asked === null && (shown = model.value), player.update()))
  model.on("playing", () => {
    if (!model.playing && !isPausing && asked === null) shown = model.value // a link has stopped it
    isPausing = false
    player.update()
  })
  model.on(["start", "ready", "end", "seconds"], player.update)
  model.on("stops", layOut)
  model.on("remove", () => (clearTimeout(timer), removal.abort(), cache.release(player)))
  layOut()
  return root
}
