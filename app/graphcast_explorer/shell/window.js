const KEYS = { ArrowRight: "next", PageDown: "next", ArrowLeft: "back", PageUp: "back", Escape: "leave" }
const SETTLE_MS = 250 // browsers limit how often the address may change

export function render({ model, el }) {
  let timer
  function showAddress() {
    clearTimeout(timer)
    if (model.owns_the_tab && model.query) {
      timer = setTimeout(() => history.replaceState(history.state, "", model.query), SETTLE_MS)
    }
  }

  function onKey(event) {
    const path = event.composedPath()
    const isOurs = model.owns_the_tab || path.includes(pageAround(el))
    const isTyping = path[0].matches?.("textarea, input[type=text]") && event.key.startsWith("Arrow")
    const isShortcut = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey
    if (!model.wanted_keys.includes(KEYS[event.key]) || !isOurs || isTyping || isShortcut) return
    event.preventDefault()
    if (!event.repeat) model.send_msg(KEYS[event.key])
  }

  // Bokeh reads CSS variables only when it lays a plot out.
  async function repaint() {
    await frames(2)
    for (const view of plotsWithin(pageAround(el))) {
      view.model.properties.tags.change.emit() // for lettering.js
      view.invalidate_layout()
      view.request_repaint()
    }
  }

  model.on("query", showAddress)
  model.on("look", repaint)
  document.addEventListener("keydown", onKey, true)
  addEventListener("resize", repaint)
  model.on("remove", () => {
    document.removeEventListener("keydown", onKey, true)
    removeEventListener("resize", repaint)
  })
  if (model.owns_the_tab) document.cookie = `${model.cookie}; SameSite=Lax; path=/`
  showAddress()
}
