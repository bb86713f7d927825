const DEGREE = Math.PI / 180
const CLICK_PIXELS = { mouse: 4, touch: 10, pen: 10 }
const ANSWER_MS = 2000 // within which the server is taken to answer a click
const RESTING_MS = 150 // after which the address gets the camera
const FADED_STRENGTH = 0.28
const IN_SIGHT = 0.8 // of the way from the middle to the edge of what is seen
const TURNS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }

export function render({ model }) {
  const root = element("div", "globe")
  const stage = root.appendChild(element("div", "stage"))
  const picking = document.body.matches(".handout") ? "" : " Enter picks the place in the middle."
  const ariaLabel = `Globe. The arrow keys turn it, and + and − zoom.${picking}`
  Object.assign(stage, { tabIndex: 0, role: "application", ariaLabel })
  const legend = root.appendChild(element("div"))
  if (!window.vtk) (0, eval)(model.library)
  window.hasWebGL ??= Boolean(document.createElement("canvas").getContext("webgl2"))
  if (!window.hasWebGL) {
    root.textContent = "The globe needs WebGL, which this browser has switched off. The maps work without it."
    return root
  }

  const view = vtk.Rendering.Misc.vtkGenericRenderWindow.newInstance({
    background: [0, 0, 0, 0],
    listenWindowResize: false,
  })
  view.setContainer(stage)
  view.getInteractor().unbindEvents() // its trackball would let north wander
  const renderer = view.getRenderer()
  const eye = {}
  const groups = { surface: [], scenery: [], marks: [] }

  let frame = null
  stage.repaint = () => {
    aim(renderer.getActiveCamera(), eye, stage)
    view.getRenderWindow().render()
  }
  function draw() {
    frame ??= requestAnimationFrame(() => {
      frame = null
      if (stage.clientWidth) stage.repaint()
    })
  }

  function rebuild(group, shapes) {
    for (const { actor } of groups[group]) {
      renderer.removeActor(actor)
      actor.getMapper().delete()
      actor.delete()
    }
    groups[group] = shapes.map((shape) => ({ ...shape, actor: toActor(shape) }))
    for (const { actor } of groups[group]) renderer.addActor(actor)
  }

  function restyle() {
    for (const { name, colour, lines, actor } of groups.scenery) {
      actor.setVisibility(!model.hidden.includes(name))
      // Mixed with the ground, because see-through lines that overlap turn muddy.
      const fade = (c, i) => FADED_STRENGTH * c + (1 - FADED_STRENGTH) * model.surface.colour[i]
      actor.getProperty().setColor(...(model.faded && name && lines.byteLength ? colour.map(fade) : colour))
    }
  }

  function recolour() {
    root.classList.toggle("titled", Boolean(model.legend.palette))
    if (!model.legend.palette || !groups.surface.length) return
    paint(groups.surface[0].actor.getMapper(), new Float32Array(model.values), model.legend)
    legend.replaceChildren(element("div", "title", model.legend.title))
    if (model.legend.palette.length > 1) legend.append(colourBar(model.legend))
  }

  // The globe holds still under a click, even one near its edge.
  let clickedAt = -Infinity
  const isClicked = () => performance.now() - clickedAt < ANSWER_MS

  // A link's camera holds against what the server draws later, until the visitor does anything.
  let isHeld = false
  const removal = new AbortController()
  for (const type of ["pointerdown", "keydown", "input"]) addEventListener(type, () => (isHeld = false), { capture: true, signal: removal.signal })

  function firstSight() {
    const first = eyeOf(model.eye)
    if (model.subject.length) turnTo(model.subject, first)
    return first
  }

  let resting
  function reportTheCamera() {
    clearTimeout(resting)
    resting = setTimeout(() => {
      const [now, first] = [eye, firstSight()].map(cameraOf)
      const camera = `${now}` === `${first}` ? [] : now
      if (!isHeld && `${camera}` !== `${model.camera}`) model.camera = camera
    }, RESTING_MS)
  }

  const updates = {
    surface: () => (rebuild("surface", model.surface.points ? [model.surface] : []), recolour()),
    scenery: () => (rebuild("scenery", model.scenery), restyle()),
    marks: () => rebuild("marks", model.marks),
    eye: () => isHeld || (Object.assign(eye, eyeOf(model.eye)), reportTheCamera()),
    subject: () => isHeld || (model.subject.length && !isClicked() && turnTo(model.subject, eye), reportTheCamera()),
    aims: () => Object.assign(eye, (isHeld = model.camera.length > 0) ? eyeOf(model.camera) : firstSight()),
    hidden: restyle,
    faded: restyle,
    values: recolour,
    legend: recolour,
  }
  for (const [parameter, update] of Object.entries(updates)) {
    model.on(parameter, () => (update(), draw()))
    update()
  }

  const onMove = () => ((isHeld = false), draw(), reportTheCamera())
  steer(stage, eye, onMove, (place) => ((clickedAt = performance.now()), model.send_msg(place)))
  const sizes = new ResizeObserver(() => stage.clientWidth && (view.resize(), draw()))
  sizes.observe(stage)
  model.on("remove", () => (removal.abort(), clearTimeout(resting), sizes.disconnect(), cancelAnimationFrame(frame), view.delete()))
  return root
}

function eyeOf([latitude, longitude, zoom]) {
  return { latitude, longitude, zoom }
}

function cameraOf({ latitude, longitude, zoom }) {
  return [latitude, ((longitude % 360) + 360) % 360, zoom].map((value) => Math.round(100 * value) / 100)
}

function element(tag, className = "", textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent })
}

function toActor(shape) {
  const data = vtk.Common.DataModel.vtkPolyData.newInstance()
  data.getPoints().setData(new Float32Array(shape.points), 3)
  data.getVerts().setData(new Uint32Array(shape.verts))
  data.getLines().setData(new Uint32Array(shape.lines))
  data.getPolys().setData(new Uint32Array(shape.polys))
  const mapper = vtk.Rendering.Core.vtkMapper.newInstance({ interpolateScalarsBeforeMapping: true })
  mapper.setInputData(data)
  const actor = vtk.Rendering.Core.vtkActor.newInstance()
  actor.setMapper(mapper)
  const look = actor.getProperty()
  look.setColor(...shape.colour)
  look.setLighting(false) // shading would change the colours that the bar explains
  look.setLineWidth(shape.size * devicePixelRatio)
  look.setPointSize(shape.size * devicePixelRatio)
  return actor
}

function paint(mapper, values, { palette, limits: [low, high] }) {
  const data = mapper.getInputData()
  const bands = palette.length ? 1 : 3
  if (values.length !== bands * data.getNumberOfPoints()) return // the rest is still on its way
  mapper.setInterpolateScalarsBeforeMapping(bands === 1)
  if (bands === 3) {
    const bytes = Uint8Array.from(values, (value) => 255 * value)
    data.getPointData().setScalars(vtk.Common.Core.vtkDataArray.newInstance({ values: bytes, numberOfComponents: 3 }))
    data.modified()
    mapper.setScalarVisibility(true)
    return
  }
  const colours = vtk.Rendering.Core.vtkColorTransferFunction.newInstance()
  const band = (high - low) / palette.length
  palette.forEach((rgb, i) => {
    colours.addRGBPoint(low + band * i, ...rgb)
    colours.addRGBPoint(low + band * (i + 0.999), ...rgb)
  })
  data.getPointData().setScalars(vtk.Common.Core.vtkDataArray.newInstance({ values }))
  data.modified()
  mapper.setScalarVisibility(values.some(Number.isFinite))
  mapper.setLookupTable(colours)
  mapper.setScalarRange(low, high)
}

function colourBar({ palette, limits: [low, high], ticks, labels, units }) {
  const bar = element("div", "bar")
  for (const rgb of palette) bar.appendChild(element("div")).style.background = `rgb(${rgb.map((c) => 255 * c)})`
  bar.append(element("span", "units", units))
  for (const [i, tick] of ticks.entries()) {
    const label = bar.appendChild(element("span", "", labels[i]))
    label.style.bottom = `${(100 * (tick - low)) / (high - low)}%`
  }
  return bar
}

// The directions towards the eye, to its right and above it.
function axes({ latitude, longitude }) {
  const [lat, lon] = [latitude * DEGREE, longitude * DEGREE]
  const { sin, cos } = Math
  return [
    [cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat)],
    [-sin(lon), cos(lon), 0],
    [-sin(lat) * cos(lon), -sin(lat) * sin(lon), cos(lat)],
  ]
}

function turnTo([latitude, longitude], eye) {
  const [[seen], [wanted]] = [axes(eye), axes({ latitude, longitude })]
  const nearness = seen.reduce((sum, c, i) => sum + c * wanted[i], 0)
  if (nearness < Math.sqrt(1 - (IN_SIGHT / eye.zoom) ** 2)) Object.assign(eye, { latitude, longitude })
}

function radiusInPixels(stage, eye) {
  return 0.48 * Math.min(stage.clientWidth, stage.clientHeight) * eye.zoom
}

function aim(camera, eye, stage) {
  const [towards, , up] = axes(eye)
  camera.setParallelProjection(true)
  camera.setParallelScale(stage.clientHeight / 2 / radiusInPixels(stage, eye))
  camera.setPosition(...towards.map((c) => 3 * c))
  camera.setViewUp(...up)
  camera.setClippingRange(1.9, 3) // the far half is never seen
}

function placeUnder(event, stage, eye) {
  const box = stage.getBoundingClientRect()
  const radius = radiusInPixels(stage, eye)
  const x = (event.clientX - box.left - box.width / 2) / radius
  const y = (box.top + box.height / 2 - event.clientY) / radius
  if (Math.hypot(x, y) > 1) return null
  const depth = Math.sqrt(1 - x * x - y * y)
  const [towards, right, up] = axes(eye)
  const point = towards.map((c, i) => depth * c + x * right[i] + y * up[i])
  return { latitude: Math.asin(point[2]) / DEGREE, longitude: Math.atan2(point[1], point[0]) / DEGREE }
}

function steer(stage, eye, draw, pick) {
  const clamp = (value, low, high) => Math.min(high, Math.max(low, value))
  const pointers = new Map() // the last event of each that is down
  let press = null

  function turn(north, east) {
    eye.latitude = clamp(eye.latitude + north, -90, 90)
    eye.longitude += east
    draw()
  }

  // The place at `point` stays about where it is.
  function zoom(factor, point) {
    const before = point && placeUnder(point, stage, eye)
    eye.zoom = clamp(eye.zoom * factor, 1, 40)
    const after = before && placeUnder(point, stage, eye)
    turn(...(after ? [before.latitude - after.latitude, before.longitude - after.longitude] : [0, 0]))
  }

  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY)
  stage.onpointerdown = (event) => {
    pointers.set(event.pointerId, event)
    press = pointers.size === 1 ? event : null
    stage.setPointerCapture(event.pointerId)
  }
  stage.onpointermove = (event) => {
    const last = pointers.get(event.pointerId)
    if (!last || (press && apart(press, event) <= CLICK_PIXELS[event.pointerType])) return
    const other = [...pointers.values()].find((one) => one !== last)
    pointers.set(event.pointerId, event)
    press = null
    const degreesPerPixel = 1 / radiusInPixels(stage, eye) / DEGREE
    if (other) zoom(apart(event, other) / (apart(last, other) || 1), other)
    else turn((event.clientY - last.clientY) * degreesPerPixel, (last.clientX - event.clientX) * degreesPerPixel)
  }
  stage.onpointerup = stage.onpointercancel = (event) => {
    const place = press && event.type === "pointerup" && placeUnder(event, stage, eye)
    pointers.delete(event.pointerId)
    press = null
    if (place) pick(place)
  }
  stage.onwheel = (event) => (event.preventDefault(), zoom(Math.exp(-event.deltaY / 600), event))
  stage.onkeydown = (event) => {
    if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey) return
    if (event.key in TURNS) turn(...TURNS[event.key].map((way) => (10 * way) / eye.zoom))
    else if ("+=-".includes(event.key)) zoom(event.key === "-" ? 0.8 : 1.25)
    else if (event.key === "Enter") pick({ latitude: eye.latitude, longitude: eye.longitude })
    else return
    event.preventDefault()
  }
}
