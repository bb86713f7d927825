const KEYS = { ArrowRight: "next", PageDown: "next", ArrowLeft: "back", PageUp: "back", Escape: "leave" }
const SETTLE_MS = 250 // browsers limit how often the address may change
const RETRY_MS = 1000

// A history entry stands for one tab at one stop of the tour.
function entryOf(query) {
  const parameters = new URLSearchParams(query)
  return `${parameters.get("tab")} ${parameters.get("stop")}`
}

// A restarted server has lost the session, but the address holds the view.
async function reconnect() {
  const notice = document.createElement("div")
  notice.setAttribute("role", "alert")
  notice.textContent = "The connection to the server is lost. This view returns as soon as the server answers."
  notice.style.cssText = `position: fixed; inset: 0 0 auto; z-index: 1000; padding: 14px; text-align: center;
    font: 600 16px sans-serif; color: white; background: #8c1d12`
  document.body.append(notice)
  let answer
  do {
    await new Promise((resume) => setTimeout(resume, RETRY_MS))
    // Asking for the page itself would start a session. A proxy answers 502 while the server is down.
    const options = { method: "HEAD", cache: "no-store", redirect: "manual", signal: AbortSignal.timeout(10_000) }
    answer = await fetch("static/js/bokeh.min.js", options).catch(() => null)
  } while (!answer || answer.status >= 500)
  location.reload()
}

export function render({ model, el, view }) {
  let timer, pending
  let entry // It is undefined until the server has described the current history entry.
  let moves = 0

  function writePending() {
    if (pending) history.replaceState(history.state, "", pending)
    pending = null
  }

  function showAddress() {
    // A query that was sent before the server heard of Back or Forward is out of date.
    if (!model.owns_the_tab || !model.query || model.moves !== moves) return
    clearTimeout(timer)
    if (entry && entry !== entryOf(model.query)) {
      writePending()
      history.pushState(null, "", model.query)
    } else {
      pending = model.query
      timer = setTimeout(writePending, SETTLE_MS)
    }
    entry = entryOf(model.query)
  }

  function onBackOrForward() {
    entry = pending = undefined
    model.send_msg({ query: location.search, moves: ++moves })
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

  // Bokeh reads CSS variables only when it lays a plot out, which it cannot do in a hidden tab.
  const outdated = new Set()
  function repaint() {
    plotsWithin(pageAround(el)).forEach((view) => outdated.add(view))
    repaintWhatIsInView()
  }

  async function repaintWhatIsInView() {
    await frames(2)
    for (const view of outdated) {
      const isHidden = view.el.checkVisibility?.({ visibilityProperty: true }) === false
      if (isHidden && view.el.isConnected) continue
      outdated.delete(view)
      if (isHidden) continue
      view.model.properties.tags.change.emit() // for lettering.js
      view.invalidate_layout()
      view.request_repaint()
    }
  }

  model.on("query", showAddress)
  model.on("query", repaintWhatIsInView) // which names the tab
  model.on("moves", showAddress)
  model.on("look", repaint)
  document.addEventListener("keydown", onKey, true)
  addEventListener("resize", repaint)
  model.on("remove", () => {
    document.removeEventListener("keydown", onKey, true)
    removeEventListener("resize", repaint)
    removeEventListener("popstate", onBackOrForward)
  })
  if (model.owns_the_tab) {
    document.cookie = `${model.cookie}; SameSite=Lax; path=/`
    addEventListener("popstate", onBackOrForward)
    view.model.document.on_event("connection_lost", reconnect)
  }
  showAddress()
  layOutOnlyTheOpenTab(view.root)
  letColourBarsChangeEarly()
  keepCanvasesToTheirRoom()
}

// Bokeh can measure a resized plot without laying it out, and then sees no change to act on.
function keepCanvasesToTheirRoom() {
  const { prototype } = Bokeh.Models.Plot.prototype.default_view
  const resize = (prototype.resize_unchecked ??= prototype.after_resize)
  prototype.after_resize = function () {
    resize.call(this)
    const [room, canvas] = [this.bbox, this.canvas_view.bbox]
    if (canvas.height && room.height && (room.height !== canvas.height || room.width !== canvas.width)) this.compute_layout()
  }
}

// A change to a colour bar that is yet to be laid out throws, and the rest of the message is lost.
function letColourBarsChangeEarly() {
  const { prototype } = Bokeh.Models.ColorBar.prototype.default_view
  const build = (prototype.build_unguarded ??= prototype.lazy_initialize)
  prototype.lazy_initialize = async function () {
    await build.call(this)
    const { parent } = this._axis_view
    const request = parent.request_layout
    parent.request_layout = () => this.layout && request()
  }
}

// Bokeh would measure the plots of every tab whenever any part of the page changes.
async function layOutOnlyTheOpenTab(page) {
  await page.ready
  const tabs = [...page.views.all_views()].find((view) => view.model.type.endsWith("Tabs"))
  Object.defineProperty(tabs, "layoutable_views", { get: () => [tabs.child_views[tabs.model.active]] })
  tabs.on_change(tabs.model.properties.active, () => tabs.invalidate_layout())
}
