// A tab as a picture. Browsers cannot photograph a page, so its canvases, boxes and words are copied.

const LEFT_OUT = ".toolbar, .bk-Toolbar, button, select, input, style, link"
const MARGIN = 10

async function snapshot(page, footer) {
  await Promise.all(plotsWithin(page).map((view) => view.ready))
  await frames(3)
  const view = [...within(page)].find((node) => node.matches?.(".view") && node.checkVisibility({ visibilityProperty: true }))
  const [box, look] = [view.getBoundingClientRect(), getComputedStyle(page)]
  const parts = [...visibleParts(view, "none")]
  const top = Math.min(box.bottom, ...parts.map((part) => part.box.top)) - MARGIN
  const size = parseFloat(look.getPropertyValue("--type-12"))
  const bottom = box.top + Math.max(box.height, view.scrollHeight - view.scrollTop) // On a phone, it scrolls.
  const [width, height] = [box.width + 2 * MARGIN, bottom - top + size + MARGIN]

  const canvas = Object.assign(document.createElement("canvas"), {
    width: Math.round(width * devicePixelRatio),
    height: Math.round(height * devicePixelRatio),
  })
  const pen = canvas.getContext("2d")
  pen.scale(devicePixelRatio, devicePixelRatio)
  pen.fillStyle = look.backgroundColor
  pen.fillRect(0, 0, width + 1, height + 1)
  pen.font = `${size}px ${look.fontFamily}`
  pen.fillStyle = look.getPropertyValue("--faint")
  pen.fillText(footer, 2 * MARGIN, height - MARGIN, width - 3 * MARGIN)
  pen.translate(Math.round(MARGIN - box.left), Math.round(-top))
  for (const { box, filter, draw } of parts) {
    pen.filter = filter
    draw(pen, box)
  }
  return canvas
}

function* visibleParts(node, filter) {
  if (!(node instanceof HTMLElement) || node.matches(LEFT_OUT)) return
  const [style, box] = [getComputedStyle(node), node.getBoundingClientRect()]
  if (style.display === "none" || style.visibility === "hidden") return
  if (style.filter !== "none") filter = style.filter
  const fill = (colour, height) => (pen) => {
    pen.fillStyle = colour
    pen.beginPath()
    pen.roundRect(box.x, Math.floor(box.y), box.width, Math.ceil(height + (box.y % 1)), parseFloat(style.borderRadius))
    pen.fill()
  }
  if (box.width && box.height) {
    if (style.backgroundColor !== "rgba(0, 0, 0, 0)") yield { box, filter, draw: fill(style.backgroundColor, box.height) }
    if (parseFloat(style.borderTopWidth) >= box.height - 1) yield { box, filter, draw: fill(style.borderTopColor, box.height) }
    if (node instanceof HTMLCanvasElement && node.width && node.height) {
      const imageSmoothingEnabled = style.imageRendering !== "pixelated"
      // WebGL forgets its picture once that is on the screen.
      const draw = (pen) => (node.parentNode.repaint?.(), Object.assign(pen, { imageSmoothingEnabled }).drawImage(node, box.x, box.y, box.width, box.height))
      yield { box, filter, draw }
    }
  }
  const clips = node.matches(".tiles, .tile, .scrolled")
  for (const child of childrenOf(node)) {
    const parts = child instanceof Text ? words(child, style, node.currentCSSZoom ?? 1, filter) : visibleParts(child, filter)
    for (const part of parts) {
      if (!clips) yield part
      else if (part.box.bottom > box.top && part.box.top < box.bottom) yield clipped(part, box)
    }
  }
}

function clipped(part, { x, y, width, height }) {
  function draw(pen, box) {
    pen.save()
    pen.beginPath()
    pen.rect(x, y, width, height)
    pen.clip()
    part.draw(pen, box)
    pen.restore()
  }
  return { ...part, draw }
}

function* words(text, style, zoom, filter) {
  for (const { 0: word, index } of text.data.matchAll(/[^\s-]+-?|-/g)) {
    const range = new Range()
    range.setStart(text, index)
    range.setEnd(text, index + word.length)
    const draw = (pen, box) => {
      pen.font = `${style.fontStyle} ${style.fontWeight} ${zoom * parseFloat(style.fontSize)}px ${style.fontFamily}`
      pen.fillStyle = style.color
      pen.fillText(word, box.x, box.y + pen.measureText(word).fontBoundingBoxAscent)
    }
    const box = range.getClientRects()[0]
    if (box) yield { box, filter, draw }
  }
}
