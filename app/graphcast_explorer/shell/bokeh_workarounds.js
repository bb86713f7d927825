// The page's changes to Bokeh's own views.

function mendBokeh(page) {
  layOutOnlyTheOpenTab(page)
  layOutOncePerFrame(page)
  rewriteOnlyChangedStyles(page)
  describeControls(page)
  mendPlots()
}

function mendPlots() {
  letColourBarsChangeEarly()
  keepCanvasesToTheirRoom()
  letSwipesScroll()
}

// A map would take every touch. On a phone, one that begins up or down has to scroll the page.
function letSwipesScroll() {
  const phone = "(max-width: 699px), (max-height: 499px)"
  const { prototype } = Bokeh.Models.Plot.prototype.default_view
  const update = (prototype.touch_action_of_tools ??= prototype._update_touch_action)
  prototype._update_touch_action = function () {
    update.call(this)
    this.canvas.touch_action.append(`@media ${phone} { .bk-events { touch-action: pan-y; } }`)
  }
  // The browser takes such a swipe over only after its first moves, which would shift the map.
  const tool = Bokeh.Models.PanTool.prototype.default_view.prototype
  const pan = (tool.pan_any_way ??= tool._pan)
  tool._pan = function (event) {
    const isFirst = this.state && !this.state.last_dx && !this.state.last_dy
    const isSwipe = event.native.pointerType === "touch" && Math.abs(event.dy) > Math.abs(event.dx)
    if (isFirst && isSwipe && matchMedia(phone).matches) this.state = null
    else pan.call(this, event)
  }
}

// Bokeh gives a checkbox no name, and says only by its colour which button of a group is pressed.
async function describeControls(page) {
  const name = (view) => (view.checkbox_el.ariaLabel = view.model.label)
  const press = (view) => view._buttons.forEach((button) => (button.ariaPressed = button.classList.contains("bk-active")))
  const mends = [["Checkbox", "render", name], ["RadioButtonGroup", "_update_active", press], ["CheckboxButtonGroup", "_update_active", press]]
  await page.ready
  for (const [type, method, mend] of mends) {
    const View = Bokeh.Models[type].prototype.default_view
    const own = (View.prototype[`${method}_undescribed`] ??= View.prototype[method])
    View.prototype[method] = function () {
      own.call(this)
      mend(this)
    }
    for (const view of page.views.all_views()) if (view instanceof View && view.shadow_el.querySelector("input, button")) mend(view)
  }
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

// Bokeh would lay the whole page out for each change in a message from the server.
async function layOutOncePerFrame(page) {
  await page.ready
  let [isHeld, isDue] = [false, false]
  for (const method of ["invalidate_layout", "compute_layout"]) {
    const own = page[method].bind(page)
    page[method] = () => (isHeld ? (isDue = true) : own())
  }
  function release() {
    isHeld = false
    if (isDue) page.invalidate_layout()
    isDue = false
  }
  const { document } = page.model
  const apply = document.apply_json_patch.bind(document)
  document.apply_json_patch = (...message) => {
    if (!isHeld) requestAnimationFrame(release) // before the plots ask for theirs, in which they paint
    isHeld = true
    apply(...message)
  }
}

// A layout empties each view's style sheets and fills them again, mostly as they were.
// The browser would then work out the styles of the whole page anew, once for each plot.
function rewriteOnlyChangedStyles(page) {
  const { prototype } = Bokeh.require("core/dom").InlineStyleSheet
  const layOut = page.update_layout.bind(page)
  page.update_layout = () => {
    const [drafts, { css, _update }] = [new Map(), Object.getOwnPropertyDescriptors(prototype)]
    Object.defineProperties(prototype, {
      css: { get() { return drafts.get(this) ?? this.el.textContent } },
      _update: { value(text) { drafts.set(this, text) } },
    })
    try {
      layOut()
    } finally {
      Object.defineProperties(prototype, { css, _update })
      for (const [sheet, text] of drafts) if (sheet.css !== text) sheet.replace(text)
    }
  }
}
