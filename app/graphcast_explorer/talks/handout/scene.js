// Shows one recorded view, and answers its player as the server would.

class Scene {
  #applied = new Map() // each model's record, by its id
  #shown = new Set()

  static async open(number, element, value) {
    const scene = Object.assign(new Scene(), JSON.parse(await textOf(number)))
    const { expand } = await scene.#load((scene.value = value ?? scene.shown))
    const roots = [expand({ id: "root" })]
    scene.document = Bokeh.require("document").Document.from_json({ version: Bokeh.version, defs: scene.defs, roots })
    scene.document.on_change(({ msg_data: event }) => event?.event_name === "data_event" && scene.#answer(event))
    await Bokeh.embed.add_document_standalone(scene.document, element)
    for (const model of scene.document.all_models) if ("answers" in model.properties) model.playing = scene.plays
    return scene
  }

  close() {
    this.document.clear()
  }

  async #answer({ origin: { data: player }, data: request }) {
    if (!("answers" in player.properties)) return
    if ("playing" in request) return void (player.playing = request.playing)
    const { changes, expand } = await this.#load((this.value = request.value))
    const events = []
    for (const [id, attributes] of changes) {
      const model = this.document.get_model_by_id(id)
      for (const [attr, value] of model ? Object.entries(attributes) : []) {
        if (value === undefined) model.setv({ [attr]: model.property(attr).default_value(model) }, { sync: false })
        else events.push({ kind: "ModelChanged", model: { id }, attr, value })
      }
    }
    this.document.apply_json_patch({ events: events.map(({ value, ...event }) => ({ ...event, new: expand(value) })) })
    player.answers += 1
  }

  // Returns the attributes that differ in a frame, and a function that writes out its new models.
  async #load(value) {
    const records = new Map(this.frames[value - this.start].map((n) => [this.records[n].id, this.records[n]]))
    const changes = new Map()
    for (const [id, { attributes }] of records) {
      const before = this.#applied.get(id)?.attributes ?? {}
      const differs = (name) => !this.#shown.has(id) || JSON.stringify(before[name]) !== JSON.stringify(attributes[name])
      const names = before === attributes && this.#shown.has(id) ? [] : Object.keys({ ...before, ...attributes }).filter(differs)
      if (names.length || !this.#shown.has(id)) changes.set(id, unpacked(Object.fromEntries(names.map((name) => [name, attributes[name]]))))
    }
    for (const [id, attributes] of changes) changes.set(id, await attributes)
    records.forEach((record, id) => this.#applied.set(id, record))
    this.#shown = new Set(records.keys())

    const written = new Set()
    const expand = (part) => {
      if (typeof part !== "object" || part === null || part.type === "bytes") return part
      if (Array.isArray(part)) return part.map(expand)
      const { id } = part
      if (!records.has(id)) return Object.fromEntries(Object.entries(part).flatMap(([key, own]) => (own === undefined ? [] : [[key, expand(own)]])))
      if (written.has(id) || this.document?.get_model_by_id(id)) return part
      written.add(id)
      return { type: "object", name: records.get(id).name, id, attributes: expand(changes.get(id)) }
    }
    return { changes, expand }
  }
}
