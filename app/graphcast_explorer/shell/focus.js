// Keeps the keyboard's place. Bokeh draws a control anew when it changes, which drops the focus.

const CONTROLS = "button, select, input, [tabindex]"
const LOOK_MS = 50 // Browsers do not announce that the focused element was removed.

function isUsable(node) {
  return node.matches?.(CONTROLS) && node.tabIndex >= 0 && !node.disabled && node.checkVisibility({ visibilityProperty: true })
}

function focusedElement() {
  let node = document.activeElement
  while (node?.shadowRoot?.activeElement) node = node.shadowRoot.activeElement
  return node
}

function keepFocus(el, signal) {
  let places = [] // The focused control's ancestors, the nearest first, and its position in each.
  let focused = null

  function remember(control) {
    const page = pageAround(el)
    ;[focused, places] = [control, []]
    if (pageAround(control) !== page) return
    for (let box = control; box !== page; ) {
      box = box.parentNode.host ?? box.parentNode
      places.push([box, [...within(box)].filter(isUsable).indexOf(control)])
    }
  }

  // It goes to the control that now stands where the lost one stood.
  function restore() {
    for (const [box, position] of places) {
      const controls = box.isConnected ? [...within(box)].filter(isUsable) : []
      if (controls.length) return controls[Math.max(0, Math.min(position, controls.length - 1))].focus({ preventScroll: true })
    }
  }

  function look() {
    const now = focusedElement()
    if (now !== document.body && !now?.disabled) return now === focused || remember(now)
    if (document.hasFocus()) restore()
  }

  let timer = null
  function onKey(event) {
    const [target] = event.composedPath()
    if (event.key === "Tab") [focused, places] = [null, []] // It may leave the page.
    else if (target !== focused && target !== document.body) remember(target)
    timer ??= setInterval(look, LOOK_MS)
  }
  const stop = () => (clearInterval(timer), (timer = focused = null), (places = []))
  addEventListener("keydown", onKey, { capture: true, signal })
  addEventListener("pointerdown", stop, { capture: true, signal })
  signal.onabort = stop
}
