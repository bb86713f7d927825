// Gives a plot's colour bar and labels the page's type, since no CSS variable reaches them.
// A title or an axis's label that is too long for its plot gets smaller type.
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
  const fit = (variable, text, font, room) => {
    const before = view.el.style.getPropertyValue(variable)
    view.el.style.setProperty(variable, ((view.full_type ??= {})[variable] ??= before))
    const full = parseFloat(look.getPropertyValue(variable))
    pen.font = font(full)
    // The type's size moves the plot's edges, so for one text and width it may only shrink.
    const [sizes, key] = [(view.fitted_type ??= {}), `${variable} ${full} ${view.bbox.width} ${text}`]
    const fitting = Math.min(sizes[key] ?? full, Math.max(9, Math.floor((2 * full * room) / pen.measureText(text).width) / 2))
    sizes[key] = fitting
    if (fitting < full) view.el.style.setProperty(variable, `${fitting}px`)
    if (view.el.style.getPropertyValue(variable) !== before) layOut()
  }
  const { left, hcenter } = view.frame.bbox
  const [room, label] = [view.bbox.width - 4, figure.below[0]?.axis_label]
  if (room > left) {
    const family = figure.title.text_font
    fit("--bk-text-font-size", figure.title.text, (px) => `bold ${px}px ${family}`, room - left)
    if (typeof label === "string")
      fit("--bk-axis-label-text-font-size", label, (px) => `${px}px ${family}`, 2 * (room - hcenter))
  }
  const unsent = { sync: false }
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
