import { readFile } from "node:fs/promises"
import { resolve } from "node:path"
import { type Plugin, tool } from "@agent-perks/core"

export const TopWords: Plugin = async () => ({
  tool: {
    top_words: tool({
      description: "Lists the commonest words of a Markdown file",
      args: {
        file: tool.schema.string().endsWith(".md").describe("Path from the project's root"),
        limit: tool.schema.int().min(1).max(20).default(3),
      },
      async execute({ file, limit }, { directory }) {
        const text = await readFile(resolve(directory, file), "utf8")
        const words = Map.groupBy(text.toLowerCase().match(/\p{L}+/gu) ?? [], (word) => word)
        const ranked = [...words].sort(([, a], [, b]) => b.length - a.length).slice(0, limit)
        return ranked.map(([word, all]) => `${word}: ${all.length}`).join(", ")
      },
    }),
  },
})
