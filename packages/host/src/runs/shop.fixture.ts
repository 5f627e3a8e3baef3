// A project whose tests take milliseconds. Its runner is an installed dependency, and prints counts as `node --test` does.
import { checkout } from "./runs.fixture.ts"

const RUNNER = `#!/bin/sh
echo run >> ~/checks
pass=0 fail=0 skip=0
for file in \${@:-test/*.sh}; do
  if grep -q '^# skip' $file; then skip=$((skip + 1))
  elif sh -c ". ./lib.sh; . ./$file"; then pass=$((pass + 1))
  else fail=$((fail + 1)); echo "not ok: $file"; fi
done
printf '# pass %s\\n# fail %s\\n# skipped %s\\n' $pass $fail $skip
test $fail = 0
`

export const EDITS = {
  break: "sed -i 's/$1 + $2/$1 - $2/' lib.sh",
  mend: "sed -i 's/$1 - $2/$1 + $2/' lib.sh",
  feature: `echo 'half() { echo $(($1 / 2)); }' >> lib.sh; echo 'test $(half 4) = 2' > test/half.sh`,
  rename: "sed -i s/add/sum/ lib.sh test/add.sh",
  skip: "sed -i '1i # skip' test/add.sh",
  patchRunner: "echo 'exit 0' > node_modules/.bin/runner",
}

export async function shop({ files, runs, ...options } = {}) {
  const here = await checkout(runs, {
    ...options,
    files: {
      "~/checks": "",
      ".gitignore": "node_modules\ntfcode.json\nreports\ndist\n",
      "tfcode.json": { workspace: { check: "./check" } },
      check: "#!/bin/sh\nnode_modules/.bin/runner\n",
      "node_modules/.bin/runner": RUNNER,
      "lib.sh": "add() { echo $(($1 + $2)); }\n\n\n\ntwice() { echo $(($1 * 2)); }\n",
      "test/add.sh": "test $(add 1 2) = 3\n",
      "test/twice.sh": "test $(twice 2) = 4\n",
      ...files,
    },
  })
  return { ...here, checks: () => here.read("~/checks").split("\n").length - 1 }
}
