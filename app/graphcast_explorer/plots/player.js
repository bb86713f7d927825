export function render({ model }) {
  const root = Object.assign(document.createElement("div"), { className: "player" })
  const button = root.appendChild(document.createElement("button"))
  const track = root.appendChild(Object.assign(document.createElement("div"), { className: "track" }))
  const slider = track.appendChild(document.createElement("input"))
  Object.assign(slider, { type: "range", ariaLabel: model.subject })

  let waiting = false // for the answer to a request
  let wanted = null // where the slider was dragged to meanwhile
  let timer

  function ask(request) {
    waiting = true
    model.send_msg(request)
  }

  let boxes = []
  function layOut() {
    boxes.forEach((box) => box.remove())
    boxes = model.stops.map((textContent, i) => {
      const box = Object.assign(document.createElement("div"), { textContent, className: "stop" })
      box.classList.toggle("word", isNaN(textContent))
      const choose = () => ((wanted = model.start + i), update())
      box.onpointerdown = (event) => (event.preventDefault(), slider.focus(), choose())
      box.onpointerenter = (event) => event.buttons && choose()
      return track.appendChild(box)
    })
    update()
  }

  function update() {
    boxes.forEach((box, i) => box.classList.toggle("current", model.start + i === model.value))
    button.textContent = model.playing ? "Pause" : model.caption
    button.classList.toggle("playing", model.playing)
    button.disabled = slider.disabled = !model.ready
    Object.assign(slider, { min: model.start, max: model.end })
    if (waiting) return
    clearTimeout(timer)
    if (wanted !== null) {
      ask({ value: wanted })
      wanted = null
      return
    }
    slider.value = model.value
    const next = () => requestAnimationFrame(() => waiting || ask({ next: true }))
    if (model.playing) timer = setTimeout(next, 1000 * model.seconds)
  }

  button.onclick = () => model.send_msg({ playing: !model.playing })
  slider.oninput = () => ((wanted = slider.valueAsNumber), update())
  model.on("answers", () => ((waiting = false), update()))
  model.on(["value", "playing", "start", "ready", "end"], update)
  model.on("stops", layOut)
  layOut()
  return root
}
