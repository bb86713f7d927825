export function render({ model, el }) {
  const menu = Object.assign(document.createElement("select"), { ariaLabel: "Save" })
  let pieces = []

  function list() {
    const choices = model.status ? [["Stop", true]] : Object.entries(model.choices)
    const options = choices.map(([label, ready]) => Object.assign(new Option(label), { disabled: !ready }))
    menu.replaceChildren(Object.assign(new Option(model.status || "Save", "", true, true), { hidden: true }), ...options)
  }

  const answers = {
    picture: async ({ footer }) => (await snapshot(pageAround(el), footer)).toDataURL().split(",")[1],
    async piece({ first, base64 }) {
      const piece = await (await fetch(`data:;base64,${base64}`)).blob()
      pieces = [...(first ? [] : pieces), piece]
    },
    file({ name }) {
      const href = URL.createObjectURL(new Blob(pieces))
      Object.assign(document.createElement("a"), { href, download: name }).click()
      pieces = []
      setTimeout(() => URL.revokeObjectURL(href), 60_000)
    },
  }

  let isAsking = false // a notebook may show one page twice
  menu.onchange = () => {
    isAsking = true
    model.send_msg({ choice: menu.value })
    menu.value = ""
    menu.blur()
  }
  model.on("msg:custom", async (request) => {
    if (!isAsking) return
    try {
      model.send_msg({ answer: (await answers[request.kind](request)) ?? "" })
    } catch (error) {
      model.send_msg({ failure: String(error) })
    }
    isAsking = request.kind !== "file"
  })
  model.on(["choices", "status"], list)
  list()
  return menu
}
