// The page's changes to Bokeh's own views.

function mendBokeh(page) {
  layOutOnlyTheOpenTab(page)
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
  const { prototype } = Bokeh.Models.Plot.prototype.default_view
  const update = (prototype.touch_action_of_tools ??= prototype._update_touch_action)
  prototype._update_touch_action = function () {
    update.call(this)
    this.canvas.touch_action.append("@media (max-width: 699px), (max-height: 499px) { .bk-events { touch-action: pan-y; } }")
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
