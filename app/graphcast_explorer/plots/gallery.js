const COAST_SHADE = 0.72

export function render({ model }) {
  const element = (tag, className, textContent = "") => Object.assign(document.createElement(tag), { className, textContent })
  const root = element("div", "gallery")
  const [title, list] = ["title", "tiles"].map((name) => root.appendChild(element("div", name)))

  function layOut() {
    title.textContent = model.title
    list.replaceChildren(
      ...model.tiles.map(({ key, heading, note, faint }) => {
        // Not a button, which a saved picture would leave out.
        const tile = Object.assign(element("div", faint ? "tile faint" : "tile"), { title: note, key })
        tile.append(element("canvas", ""), element("div", "heading", heading), element("div", "note", note))
        if (document.body.matches(".handout")) return Object.assign(tile, { style: "pointer-events: none" })
        Object.assign(tile, { role: "button", tabIndex: 0 })
        tile.onclick = () => model.send_msg(key)
        tile.onkeydown = (event) => void (["Enter", " "].includes(event.key) && (event.preventDefault(), tile.onclick()))
        return tile
      }),
    )
    mark()
    paint()
  }

  function mark() {
    for (const tile of list.children) tile.classList.toggle("chosen", tile.key === model.chosen)
  }

  function paint() {
    const [[height, width], maps] = [model.shape, new Uint8Array(model.maps)]
    root.classList.toggle("with-maps", model.palette.length > 0)
    if (!model.palette.length || maps.length !== list.children.length * height * width) return
    list.querySelectorAll("canvas").forEach((canvas, n) => {
      const image = new ImageData(width, height)
      for (let i = 0; i < height * width; i++) image.data.set([...model.palette[maps[n * height * width + i]], 255], 4 * i)
      for (const i of model.coast) for (const band of [0, 1, 2]) image.data[4 * i + band] *= COAST_SHADE
      Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0)
    })
  }

  model.on(["title", "tiles"], layOut)
  model.on(["maps", "palette", "coast"], paint)
  model.on("chosen", mark)
  layOut()
  return root
}
