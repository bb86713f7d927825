const MOVES = { ArrowUp: -1, ArrowDown: 1 }

export function render({ model }) {
  const element = (tag, className, textContent = "") => Object.assign(document.createElement(tag), { className, textContent })
  const root = element("div", "worksheet")
  const body = root.appendChild(Object.assign(element("div", "scrolled"), { tabIndex: 0, role: "group", ariaLabel: "Numbers" }))
  const footer = root.appendChild(element("footer", ""))
  const [readout, key] = ["readout", "key"].map((name) => footer.appendChild(element("span", name)))
  const canChoose = !document.body.matches(".handout")
  let numbers = new Float32Array()

  function draw() {
    const hadTheFocus = root.getRootNode().activeElement?.matches(".rows")
    const { palette, limit, units } = model.legend
    numbers = new Float32Array(model.numbers)
    body.innerHTML = model.html
    footer.hidden = !palette
    if (!palette) return
    for (const canvas of body.querySelectorAll("canvas")) {
      paint(canvas, (x, y) => palette[bandOf(cellAt(canvas, x, y).value / limit, palette.length)])
    }
    const bar = Object.assign(element("canvas", ""), { width: palette.length, height: 1 })
    paint(bar, (x) => palette[x])
    key.replaceChildren(`${units} −${limit}`, bar, `+${limit}`)
    readout.textContent = ""
    if (!canChoose) body.querySelector(".rows")?.removeAttribute("tabindex")
    if (hadTheFocus) body.querySelector(".rows")?.focus()
  }

  function cellAt(canvas, x, y) {
    const [start, width, folds] = ["start", "width", "folds"].map((name) => Number(canvas.dataset[name]))
    const [row, column] = [Math.floor(y / folds), (y % folds) * canvas.width + x]
    return { row, column, value: column < width ? numbers[start + row * width + column] : NaN }
  }

  function cellUnder({ target, clientX, clientY }) {
    const box = target.getBoundingClientRect()
    const pixel = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)))
    return cellAt(target, pixel((clientX - box.x) / box.width, target.width), pixel((clientY - box.y) / box.height, target.height))
  }

  body.onpointermove = body.onpointerdown = (event) => {
    const { name, readout: text } = event.target.dataset
    if (!name) return void (readout.textContent = text ?? "")
    const { row, column, value } = cellUnder(event)
    const index = event.target.parentNode.matches(".rows") ? `${row}, ${column}` : column
    readout.textContent = isNaN(value) ? "" : `${name}[${index}] = ${value.toPrecision(5).replace("-", "−")}`
  }
  body.onclick = (event) => canChoose && event.target.matches(".rows canvas") && model.send_msg(cellUnder(event).row)
  body.onkeydown = (event) => {
    if (!event.target.matches(".rows") || !(event.key in MOVES)) return
    event.preventDefault()
    const count = Number(event.target.ariaValueMax)
    model.send_msg((event.target.ariaValueNow - 1 + MOVES[event.key] + count) % count)
  }

  // The three arrive one by one, and fit each other only after the last.
  let isDue = false
  model.on(["html", "numbers", "legend"], () => {
    if (!isDue) queueMicrotask(() => ((isDue = false), draw()))
    isDue = true
  })
  draw()
  return root
}

function bandOf(share, bands) {
  return Math.round((Math.max(-1, Math.min(1, share)) + 1) * (bands - 1) / 2)
}

function paint(canvas, colourAt) {
  if (!canvas.height) return
  const image = new ImageData(canvas.width, canvas.height)
  for (let y = 0, i = 0; y < canvas.height; y++) {
    for (let x = 0; x < canvas.width; x++, i += 4) {
      const colour = colourAt(x, y)
      if (colour) image.data.set([...colour, 255], i)
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0)
}
