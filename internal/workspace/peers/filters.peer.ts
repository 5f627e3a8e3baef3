// The real Git LFS and git-crypt.
import { expect, test } from "bun:test"
import { keepChange, useProjects } from "../src/project.fixture.ts"
import { changedFiles } from "../src/publish.ts"

const project = useProjects()

test.each([
  ["Git LFS", "git lfs install; git lfs track '*.bin'", "git-lfs.github.com"],
  ["git-crypt", "git-crypt init; echo '*.bin filter=git-crypt diff=git-crypt' > .gitattributes", "GITCRYPT"],
])(
  "with %s, the agent works on real content, and its change is stored as the user's would be",
  async (_, setUp, mark) => {
    const here = await project()
    await here.sh(`${setUp}; echo first > a.bin; git add -A; git commit -qm Stored`)
    const first = await here.run("cat a.bin; echo second >> a.bin; echo new > b.bin; git add -A; git commit -qm Agent")
    expect(first.output).toBe("first\n")
    for (const file of ["a.bin", "b.bin"])
      expect(await here.sh(`git cat-file blob ${first.change.branch}:${file}`)).toContain(mark)
    const reply = await here.run("cat a.bin b.bin; git status -s", { earlier: first.asEarlier })
    expect(reply.output).toBe("first\nsecond\nnew\n")
    await keepChange(here.ledger, reply.row)
    expect(["a.bin", "b.bin"].map(here.read)).toEqual(["first\nsecond\n", "new\n"])
  },
)

test("a change to a file of Git LFS is held from a forge by name, and one that only deletes such a file is not", async () => {
  const here = await project()
  await here.sh("git lfs install; git lfs track '*.bin'; echo first > a.bin; git add -A; git commit -qm Stored")
  const files = async (script) =>
    (await changedFiles(here.directory, here.env, (await here.run(script)).change)).files()
  await expect(files("echo second >> a.bin")).rejects.toThrow("it changes a.bin, which Git LFS stores")
  expect(await files("rm a.bin")).toHaveLength(1)
})
