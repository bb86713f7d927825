const PASSING_MS = 250 // A tab that the arrow keys leave sooner is not computed.

export function render({ model }) {
  const list = Object.assign(document.createElement("div"), { role: "tablist", ariaLabel: "Views" })
  let timer

  function mark(name) {
    for (const tab of tabs) {
      const isChosen = tab.textContent === name
      Object.assign(tab, { ariaSelected: isChosen, tabIndex: isChosen ? 0 : -1 })
    }
  }

  function open(name, wait) {
    mark(name)
    clearTimeout(timer)
    if (wait) timer = setTimeout(() => model.send_msg(name), wait)
    else model.send_msg(name)
  }

  const tabs = model.names.map((name, i, { length }) => {
    const tab = Object.assign(document.createElement("button"), { role: "tab", textContent: name })
    tab.onclick = () => open(name)
    tab.onmousedown = (event) => event.preventDefault() // With the focus, it would take a clicker's keys.
    tab.onkeydown = (event) => {
      const next = tabs.at({ ArrowRight: (i + 1) % length, ArrowLeft: i - 1, Home: 0, End: -1 }[event.key] ?? length)
      if (!next || event.altKey || event.metaKey) return
      event.preventDefault()
      next.focus()
      open(next.textContent, PASSING_MS)
    }
    return list.appendChild(tab)
  })
  model.on("chosen", () => mark(model.chosen))
  mark(model.chosen)
  return list
}
