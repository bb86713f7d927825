// Remembers what the server sent for each frame, so that a frame seen before needs no server.
//
// A frame is the values of those properties in the tab that the server changes as a player moves.
// All frames are dropped when a model's first tag changes, which a tab's does for any other
// change of setting and a map's for a zoom, or when a part of the tab is replaced.
const MOST_BYTES = 3e8

class FrameCache {
  #player = null // whose frames these are
  #frames = new Map()
  #latest = new Map() // each property's value as the server has it
  #models = null
  #counted = new WeakSet()
  #bytes = 0

  static of(document) {
    return (document.frameCache ??= new FrameCache(document))
  }

  constructor(document) {
    this.document = document
    const apply = document.apply_json_patch.bind(document)
    document.apply_json_patch = (patch, ...rest) => this.#receive(patch.events, () => apply(patch, ...rest))
  }

  // Whether the tab has all that it needs for the server's frame.
  get isComplete() {
    return !this.#watched().views.some((view) => view.tags[1] === "waiting")
  }

  takeFor(player) {
    if (this.#player === player) return
    this.#player?.tellTheServer()
    this.#clear()
    this.#player = player
  }

  release(player) {
    if (this.#player === player) this.takeFor(null)
  }

  keep(player, value) {
    if (this.#player !== player || !this.isComplete) return
    if (this.#bytes > MOST_BYTES) return this.#frames.delete(value)
    this.#frames.set(value, new Map(this.#latest))
    for (const own of this.#latest.values()) this.#bytes += this.#newBytes(own)
  }

  show(player, value) {
    const frame = this.#player === player && this.#frames.get(value)
    if (frame) write(frame)
    return Boolean(frame)
  }

  showTheServers(player) {
    if (this.#player === player) write(this.#latest)
  }

  forget() {
    this.#frames.clear()
    this.#counted = new WeakSet()
    this.#bytes = 0
  }

  #receive(events, apply) {
    if (!this.#player) return (this.#models = null), apply()
    const { byId } = this.#watched()
    const own = events.filter((event) => byId.has(event.model?.id))
    if (!own.length) return apply()
    write(this.#latest) // since the server sends only what differs from that
    const properties = own.map((event) => byId.get(event.model.id).property(event.attr ?? "data"))
    const earlier = properties.map((property) => property.get_value())
    apply()
    let isOutdated = own.some(({ kind }) => kind !== "ModelChanged" && kind !== "ColumnDataChanged")
    for (const [i, property] of properties.entries()) {
      const [before, now] = [earlier[i], property.get_value()]
      if (property.attr === "tags") isOutdated ||= before[0] !== now[0]
      else if ([before, now].flat().some((value) => value?.properties)) isOutdated = true
      else {
        if (!this.#latest.has(property)) this.#frames.forEach((frame) => frame.set(property, before))
        this.#latest.set(property, now)
      }
    }
    if (isOutdated) this.#clear()
    this.#player?.update()
  }

  #clear() {
    write(this.#latest)
    this.#latest.clear()
    this.#models = null
    this.forget()
  }

  #watched() {
    if (this.#models) return this.#models
    const having = (name) => [...this.document.all_models].filter((model) => model.css_classes?.includes?.(name))
    const parts = [...having("view"), ...having("valid-time")].flatMap((model) => [...model.references()])
    const shown = parts.filter((model) => !("answers" in model.properties)) // players keep their own state
    return (this.#models = { views: having("view"), byId: new Map(shown.map((model) => [model.id, model])) })
  }

  #newBytes(value) {
    if (typeof value !== "object" || value === null) return 8
    if (this.#counted.has(value)) return 0
    this.#counted.add(value)
    const parts = value instanceof Map ? [...value.values()] : value.byteLength === undefined ? Object.values(value) : []
    return parts.reduce((sum, part) => sum + this.#newBytes(part), value.byteLength ?? 0)
  }
}

function write(frame) {
  for (const [property, value] of frame) {
    if (property.get_value() !== value) property.obj.setv({ [property.attr]: value }, { sync: false, check_eq: false })
  }
}
