// Clocks for benchmarks/page.py, which run inside the page.
const frame = () => new Promise(requestAnimationFrame)
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms))

window.latency = 0
const send = WebSocket.prototype.send
WebSocket.prototype.send = function (data) {
  window.latency ? setTimeout(() => send.call(this, data), window.latency) : send.call(this, data)
}

function titles() {
  const models = (window.titled ??= [...Bokeh.documents[0].all_models].filter((m) => m.type === "Title" || m.legend?.title))
  return models.map((model) => model.text ?? model.legend.title).join()
}

// The times at which so many new pictures are painted.
window.pictureTimes = async (count) => {
  const times = []
  window.titled = null
  for (let before = titles(); times.length < count; await frame()) {
    if (before !== (before = titles())) times.push(performance.now() / 1000)
  }
  return times
}

// The seconds from moving a slider to the frame after the new picture.
window.repaint = async (slider, value) => {
  window.titled = null
  const [before, began] = [titles(), performance.now()]
  slider.value = value
  slider.oninput()
  while (titles() === before) await frame()
  await frame()
  return (performance.now() - began) / 1000
}

// The seconds from a click until the server's last change is painted, or the first whole frame of a view that plays.
window.settling = async (element) => {
  const [document, began] = [Bokeh.documents[0], performance.now()]
  const apply = document.apply_json_patch
  const isWaiting = () => [...document.all_models].some((model) => model.tags[1] === "waiting")
  let [last, isCounting, isPlaying] = [began, true, false]
  document.apply_json_patch = (patch, ...rest) => {
    isPlaying ||= patch.events.some((event) => event.attr === "answers")
    if (isCounting && isPlaying && last > began && !isWaiting()) isCounting = false
    apply.call(document, patch, ...rest)
    if (!isCounting || patch.events.every((event) => event.attr === "query")) return
    last = performance.now()
    frame().then(frame).then(frame).then(() => (last = performance.now()))
  }
  element.click()
  while (last === began || performance.now() < last + 3000 || (isCounting && isWaiting())) await pause(250)
  isCounting = false
  return (last - began) / 1000
}

// The seconds from a click until a text is painted. Playwright would look only twice a second.
window.announcing = async (element, text) => {
  const began = performance.now()
  element.click()
  while (![...Bokeh.documents[0].all_models].some((model) => model.text?.includes?.(text))) await pause(50)
  await frame()
  return (performance.now() - began) / 1000
}
