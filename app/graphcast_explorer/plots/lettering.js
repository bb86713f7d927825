// Gives a plot's colour bar and labels the page's type, since no CSS variable reaches them.
// A title or an axis's label that is too long for its plot gets smaller type.
// On a phone, a long title gets two lines instead, and a map's colour bar goes below it.
const PHONE_PX = 700
const LEGIBLE_PX = 13
const BUTTON_PX = 32 // which enlarges the plot, and is always shown on a touch screen

function inTwoLines(text) {
  const gaps = [...text.matchAll(/ /g)].map(({ index }) => index)
  const cost = (gap) => Math.abs(gap - text.length / 2) - (":,".includes(text[gap - 1]) ? 8 : 0)
  const [gap] = gaps.sort((a, b) => cost(a) - cost(b))
  return gap ? `${text.slice(0, gap)}\n${text.slice(gap + 1)}` : text
}

export default ({ figure }) => {
  const view = Bokeh.index.find_one(figure)
  if (!view?.el.isConnected) return
  const look = getComputedStyle(view.el)
  const [colour, size] = ["--bk-text-color", "--type-12"].map((name) => look.getPropertyValue(name))
  if (!size) return
  // Any plot's layout is the whole page's, so one serves all that ask at the same time.
  const layOut = () =>
    (view.root.nextLayout ??= Promise.resolve().then(() => ((view.root.nextLayout = null), view.root.invalidate_layout())))
  const pen = new OffscreenCanvas(1, 1).getContext("2d")
  const widthOf = (text) => Math.max(...text.split("\n").map((line) => pen.measureText(line).width))
  const [unsent, isOnAPhone] = [{ sync: false }, innerWidth < PHONE_PX]
  const fit = (variable, text, font, room) => {
    const before = view.el.style.getPropertyValue(variable)
    view.el.style.setProperty(variable, ((view.full_type ??= {})[variable] ??= before))
    const full = parseFloat(look.getPropertyValue(variable))
    pen.font = font(full)
    // The type's size moves the plot's edges, so for one text and width it may only shrink.
    const [sizes, key] = [(view.fitted_type ??= {}), `${variable} ${full} ${view.bbox.width} ${text}`]
    const fitting = Math.min(sizes[key] ?? full, Math.max(9, Math.floor((2 * full * room) / widthOf(text)) / 2))
    sizes[key] = fitting
    if (fitting < full) view.el.style.setProperty(variable, `${fitting}px`)
    if (view.el.style.getPropertyValue(variable) !== before) layOut()
  }
  const { left, hcenter } = view.frame.bbox
  const [room, label] = [view.bbox.width - 4, figure.below[0]?.axis_label]
  if (room > left) {
    const family = figure.title.text_font
    const [font, span] = [(px) => `bold ${px}px ${family}`, room - left - (isOnAPhone ? BUTTON_PX : 0)]
    pen.font = font(LEGIBLE_PX)
    const { text } = figure.title
    if (isOnAPhone && !text.includes("\n") && widthOf(text) > span) figure.title.setv({ text: inTwoLines(text) }, unsent)
    fit("--bk-text-font-size", figure.title.text, font, span)
    if (typeof label === "string")
      fit("--bk-axis-label-text-font-size", label, (px) => `${px}px ${family}`, 2 * (room - hcenter))
  }
  if (isOnAPhone && figure.right.length && figure.renderers.some(({ name }) => name === "ground")) {
    figure.right[0].setv({ width: "auto", height: 12 }, unsent)
    figure.setv({ right: [], below: figure.right }, unsent)
  }
  for (const part of figure.side_panels.filter((part) => part.type === "ColorBar")) {
    const isResized = part.major_label_text_font_size !== size
    if (!isResized && part.title_text_color === colour) continue
    const sizes = { major_label_text_font_size: size, title_text_font_size: size }
    part.setv({ ...sizes, major_label_text_color: colour, title_text_color: colour }, unsent)
    if (isResized) layOut()
  }
  for (const { glyph, name } of figure.renderers) {
    if (glyph?.type !== "Text" || name === "numbers") continue
    const value = `${parseFloat(size) * (name === "values" ? 0.85 : 1)}px`
    if (glyph.text_font_size.value !== value) glyph.setv({ text_font_size: { value } }, unsent)
  }
}
