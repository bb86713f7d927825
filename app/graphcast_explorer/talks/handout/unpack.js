// Reads what packing.py wrote.

const MISSING = -(2 ** 31)
const isRead = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve))
const texts = new Map()

function fromBase64(text) {
  const letters = atob(text)
  const bytes = new Uint8Array(letters.length)
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i)
  return bytes
}

async function inflated(number) {
  if (!document.getElementById(`blob${number}`)?.nextSibling) await isRead
  const bytes = fromBase64(document.getElementById(`blob${number}`).textContent)
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")))
}

function textOf(number) {
  if (!texts.has(number)) texts.set(number, inflated(number).then((response) => response.text()))
  return texts.get(number)
}

async function bufferOf({ base64, blob, step, stride }) {
  if (base64 !== undefined) return fromBase64(base64).buffer
  const buffer = await (await inflated(blob)).arrayBuffer()
  if (!stride) return buffer
  const [planes, size] = [new Uint8Array(buffer), buffer.byteLength / 4]
  const counts = new Int32Array(size)
  for (let i = 0; i < size; i++) {
    const folded = planes[i] | (planes[size + i] << 8) | (planes[2 * size + i] << 16) | (planes[3 * size + i] << 24)
    counts[i] = ((folded >>> 1) ^ -(folded & 1)) + (i < stride ? 0 : counts[i - stride])
  }
  if (step === null) return counts.buffer
  const values = new Float32Array(size)
  for (let i = 0; i < size; i++) values[i] = counts[i] === MISSING ? NaN : counts[i] * step
  return values.buffer
}

// Returns a recorded value with its texts and arrays in place, as Bokeh's deserialiser takes them.
async function unpacked(value) {
  if (value?.type === "text") return textOf(value.text)
  if (value?.type === "bytes") return { type: "bytes", data: { buffer: await bufferOf(value) } }
  if (typeof value !== "object" || value === null) return value
  if (Array.isArray(value)) return Promise.all(value.map(unpacked))
  const parts = await unpacked(Object.values(value))
  return Object.fromEntries(Object.keys(value).map((key, i) => [key, parts[i]]))
}
