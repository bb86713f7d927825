// Moves between a handout's stops, each of which has an address such as #3 or #mesh.

const KEYS = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }
const [page, stage, back, next, theme] = [".page", "main", "#back", "#next", "#theme"].map((name) => document.querySelector(name))
const stops = [...document.querySelectorAll("section")]
let scene = null
let drawn = null // the stop's scene and the theme, as they are on the stage
let drawing = loadLibraries()

async function loadLibraries() {
  for (const text of await Promise.all(LIBRARIES.map(textOf))) {
    document.head.append(Object.assign(document.createElement("script"), { text }))
  }
  Bokeh.set_log_level("warn")
  mendPlots()
}

function stopNumber() {
  const word = new URLSearchParams(`stop=${location.hash.slice(1)}`).get("stop").toLowerCase()
  const named = word && stops.findIndex((stop) => stop.dataset.name === word) + 1
  return Math.min(stops.length, Math.max(1, named || parseInt(word) || 1))
}

function show() {
  const number = stopNumber()
  stops.forEach((stop, i) => stop.classList.toggle("shown", i + 1 === number))
  ;[back.disabled, next.disabled] = [number === 1, number === stops.length]
  back.hidden = next.hidden = stops.length === 1
  theme.textContent = page.classList.contains("dark") ? "Light" : "Dark"
  drawing = drawing.then(draw).catch((error) => {
    const textContent = `This picture cannot be shown here (${error.message}). It needs the whole file, and a browser from 2023 or later.`
    stage.replaceChildren(Object.assign(document.createElement("p"), { textContent }))
    reportError(error)
  })
}

// Plots read the theme as they are built, so another theme builds them again.
async function draw() {
  const wanted = { number: stops[stopNumber() - 1].dataset.scene, look: page.className }
  const isTheSame = wanted.number === drawn?.number
  if (isTheSame && wanted.look === drawn.look) return
  const value = isTheSame ? scene.value : undefined
  scene?.close()
  scene = drawn = null
  stage.replaceChildren(document.createElement("div"))
  scene = await Scene.open(wanted.number, stage.firstChild, value)
  drawn = wanted
}

function move(by) {
  const number = stopNumber() + by
  if (stops[number - 1]) location.hash = stops[number - 1].dataset.name || number
}

function onKey(event) {
  if (!(event.key in KEYS) || stops.length === 1 || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return
  event.preventDefault()
  if (!event.repeat) move(KEYS[event.key])
}

back.onclick = () => move(-1)
next.onclick = () => move(1)
theme.onclick = () => (page.classList.toggle("dark"), show())
addEventListener("keydown", onKey, { capture: true })
addEventListener("hashchange", show)
page.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches)
show()
