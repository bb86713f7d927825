const KEYS = { ArrowRight: "next", PageDown: "next", ArrowLeft: "back", PageUp: "back", Escape: "leave" }
// Safari refuses more than 100 changes of the address in 30 s, so those after a burst are paced.
const BURST = 10
const PACE_MS = 350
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
  let restedAt = 0 // From this time on, a whole burst is allowed again.

  function writePending() {
    if (!pending) return
    history.replaceState(history.state, "", pending)
    pending = null
    restedAt = Math.max(restedAt, performance.now()) + PACE_MS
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
      const wait = restedAt - BURST * PACE_MS - performance.now()
      if (wait > 0) timer = setTimeout(writePending, wait)
      else writePending() // at once, since a reload may follow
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
    const hasItsOwnKeys = path.some((node) => node.role === "menu" || node.localName === "dialog" || (node.role === "tablist" && event.key.startsWith("Arrow")))
    const isShortcut = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey
    if (!model.wanted_keys.includes(KEYS[event.key]) || !isOurs || isTyping || hasItsOwnKeys || isShortcut) return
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
  const removal = new AbortController()
  const { signal } = removal
  model.on("remove", () => removal.abort())
  document.addEventListener("keydown", onKey, { capture: true, signal })
  addEventListener("resize", repaint, { signal })
  keepFocus(el, signal)
  if (model.owns_the_tab) {
    document.cookie = `${model.cookie}; SameSite=Lax; path=/`
    // Without this, a phone shrinks a page of 980 pixels to its screen.
    document.head.append(Object.assign(document.createElement("meta"), { name: "viewport", content: "width=device-width" }))
    addEventListener("popstate", onBackOrForward, { signal })
    view.model.document.on_event("connection_lost", reconnect)
  }
  showAddress()
  mendBokeh(view.root)
}
