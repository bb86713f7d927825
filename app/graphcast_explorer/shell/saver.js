export function render({ model, el }) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties)
  const opener = element("button", { ariaHasPopup: "menu", ariaExpanded: false })
  const menu = element("div", { role: "menu", ariaLabel: "Save", hidden: true })
  const root = element("div", { className: "saver" })
  root.append(opener, menu)
  let pieces = []

  function list() {
    const choices = model.status ? [["Stop", true]] : Object.entries(model.choices)
    opener.textContent = model.status || "Save"
    const held = menu.querySelector(":focus")?.textContent
    const item = ([textContent, ready]) => element("button", { role: "menuitem", tabIndex: -1, textContent, disabled: !ready })
    menu.replaceChildren(...choices.map(item))
    if (held) (usable().find((one) => one.textContent === held) ?? usable()[0]).focus()
  }

  const usable = () => [...menu.querySelectorAll(":enabled")]
  function show(isOpen) {
    ;[menu.hidden, opener.ariaExpanded] = [!isOpen, isOpen]
    ;(isOpen ? usable()[0] : opener).focus()
  }

  opener.onclick = () => show(menu.hidden)
  root.onmousedown = (event) => event.preventDefault() // Safari would move the focus out of the menu.
  root.addEventListener("focusout", () =>
    setTimeout(() => root.matches(":focus-within") || ([menu.hidden, opener.ariaExpanded] = [true, false])),
  )
  root.onkeydown = (event) => {
    const [items, { key }] = [usable(), event]
    const now = items.indexOf(event.target)
    const next = { ArrowDown: (now + 1) % items.length, ArrowUp: Math.max(now, 0) - 1, Home: 0, End: -1 }[key]
    if (next === undefined && (key !== "Escape" || menu.hidden)) return
    event.preventDefault()
    show(key !== "Escape")
    if (key !== "Escape") items.at(next).focus()
  }

  const answers = {
    picture: async ({ footer }) => (await snapshot(pageAround(el), footer)).toDataURL().split(",")[1],
    async piece({ first, base64 }) {
      const piece = await (await fetch(`data:;base64,${base64}`)).blob()
      pieces = [...(first ? [] : pieces), piece]
    },
    lines({ lines }) {
      const dialog = element("dialog", { ariaLabel: "This view as a stop", onclose: () => dialog.remove() })
      const text = element("textarea", { value: lines, readOnly: true, rows: 7, ariaLabel: "Markdown" })
      // Unlike the clipboard's own interface, this works on a page that is served over plain HTTP.
      const copy = () => (text.select(), document.execCommand("copy") && dialog.close())
      const buttons = Object.entries({ Copy: copy, Close: () => dialog.close() })
      dialog.append("Paste these lines into your talk, and write its text under them.", text)
      dialog.append(...buttons.map(([textContent, onclick]) => element("button", { textContent, onclick })))
      el.appendChild(dialog).showModal()
      text.select()
    },
    file({ name }) {
      const href = URL.createObjectURL(new Blob(pieces))
      Object.assign(document.createElement("a"), { href, download: name }).click()
      pieces = []
      setTimeout(() => URL.revokeObjectURL(href), 60_000)
    },
  }

  let isAsking = false // a notebook may show one page twice
  menu.onclick = ({ target }) => {
    if (target === menu) return
    isAsking = true
    model.send_msg({ choice: target.textContent })
    show(false)
  }
  model.on("msg:custom", async (request) => {
    if (!isAsking) return
    try {
      model.send_msg({ answer: (await answers[request.kind](request)) ?? "" })
    } catch (error) {
      model.send_msg({ failure: String(error) })
    }
    isAsking = !["file", "lines"].includes(request.kind)
  })
  model.on(["choices", "status"], list)
  list()
  return root
}
