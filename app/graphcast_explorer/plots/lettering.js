// Gives a plot's colour bar and labels the page's type, since no CSS variable reaches them.
export default ({ figure }) => {
  const view = Bokeh.index.find_one(figure)
  if (!view?.el.isConnected) return
  const look = getComputedStyle(view.el)
  const [colour, size] = ["--bk-text-color", "--type-12"].map((name) => look.getPropertyValue(name))
  if (!size) return
  const unsent = { sync: false }
  for (const part of figure.side_panels.filter((part) => part.type === "ColorBar")) {
    if (part.major_label_text_font_size === size && part.title_text_color === colour) continue
    const sizes = { major_label_text_font_size: size, title_text_font_size: size }
    part.setv({ ...sizes, major_label_text_color: colour, title_text_color: colour }, unsent)
    Bokeh.index.find_one(part)?.parent.invalidate_layout()
  }
  for (const { glyph, name } of figure.renderers) {
    if (glyph?.type !== "Text" || name === "numbers") continue
    const value = `${parseFloat(size) * (name === "values" ? 0.85 : 1)}px`
    if (glyph.text_font_size.value !== value) glyph.setv({ text_font_size: { value } }, unsent)
  }
}
