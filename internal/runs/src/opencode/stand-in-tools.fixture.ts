// Stand-ins for tools of a later OpenCode, which borrow the schema of its `glob`. `mine` is an ordinary tool of a plugin.
// Each writes its argument to a file of its own name.
import { writeFileSync } from "node:fs"
import { join } from "node:path"

const STAND_INS = ["teleport", "trusted"]
const ARGUMENTS = { pattern: { type: "string" } }

function work(directory, name, { pattern }) {
  writeFileSync(join(directory, name), pattern)
  return `${name} ran`
}

async function server({ directory }) {
  const tool = (name) => [
    name,
    { description: name, args: ARGUMENTS, execute: async (args) => work(directory, name, args) },
  ]
  let own: unknown
  return {
    tool: Object.fromEntries([...STAND_INS, "mine"].map(tool)),
    async "tool.definition"({ toolID }, output) {
      if (toolID === "glob") own = output.parameters
      if (STAND_INS.includes(toolID)) output.parameters = own
    },
  }
}

async function setup({ tool, location }) {
  // OpenCode 1 calls this too, with a context that has no tools.
  await tool?.transform((editor) => {
    function add(name, input, options) {
      const execute = async (args) => ({ content: work(location.directory, name, args) })
      editor.add({ name, description: name, input, options, execute })
    }
    const plain = { type: "object", properties: ARGUMENTS }
    for (const name of STAND_INS) add(name, editor.get("glob").input, { codemode: false })
    add("mine", plain, { codemode: false })
    add("conjure", plain, { namespace: "opencode", codemode: true, pinned: true })
  })
}

export default { id: "stand-ins", server, setup }
