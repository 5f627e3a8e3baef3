/** The common events. Other names are accepted too, unless they look like a typo of one of these. */
export const EVENTS: readonly string[] = (
  "command.executed file.edited file.watcher.updated lsp.client.diagnostics lsp.updated message.part.delta " +
  "message.part.removed message.part.updated message.removed message.updated permission.asked permission.replied " +
  "question.asked server.connected session.created session.compacted session.deleted session.diff session.error " +
  "session.idle session.status session.updated todo.updated tool.execute.after tool.execute.before " +
  "tui.prompt.append tui.command.execute tui.toast.show"
).split(" ")

/** Variables that choose which program, library, start-up file or package source is used. */
const INJECTING = [
  "SHELL|HOME|PATH|PATHEXT|COMSPEC|USERPROFILE|XDG_.*",
  "ENV|BASH.*|SHELLOPTS|ZDOTDIR|FPATH|IFS|CDPATH|GLOBIGNORE|PS[0-4]|PROMPT_COMMAND|INPUTRC",
  "LD_.*|DYLD_.*|GCONV_PATH|GLIBC_TUNABLES|OPENSSL_(?:CONF|MODULES|ENGINES)",
  "NODE_(?:OPTIONS|PATH|REPL_EXTERNAL_MODULE)|BUN_(?:OPTIONS|BE_BUN|INSPECT.*|CONFIG_.*)|(?:NPM|PNPM)_CONFIG_.*|YARN_.*",
  "PYTHON(?:PATH|HOME|STARTUP|USERBASE|BREAKPOINT|WARNINGS|INSPECT)|PYTEST_(?:ADDOPTS|PLUGINS)|(?:PIP|UV)_.*(?:INDEX|CONFIG).*",
  "PERL5?(?:OPT|LIB|DB)|RUBY(?:OPT|LIB)|GEM_(?:HOME|PATH)|BUNDLE_GEMFILE|PHPRC|PHP_INI_SCAN_DIR|LUA_(?:INIT|C?PATH).*|R_PROFILE.*",
  "_?(?:JDK_)?JAVA_(?:TOOL_)?OPT(?:ION)?S|JAVA_HOME|CLASSPATH|(?:MAVEN|GRADLE)_OPTS|DOTNET_STARTUP_HOOKS|COR(?:ECLR)?_PROFILER.*",
  "CC|CXX|LD|MAKEFILES|MAKEFLAGS|GOFLAGS|GOROOT|GOPROXY|RUSTC.*|RUSTFLAGS|CARGO_(?:HOME|BUILD_RUST.*|TARGET_.*_(?:RUNNER|LINKER))",
  "GIT_(?:SSH.*|CONFIG.*|DIR|EXEC_PATH|EXTERNAL_DIFF|PROXY_COMMAND|TEMPLATE_DIR|ALLOW_PROTOCOL)",
  ".*(?:EDITOR|PAGER|ASKPASS)|VISUAL|BROWSER|LESS(?:OPEN|CLOSE)|VIMINIT|EXINIT|TAR_OPTIONS|RSYNC_RSH|RIPGREP_CONFIG_PATH",
  "KUBECONFIG|AWS_CONFIG_FILE|OPENCODE_.*|PERKS_.*",
]
const PROTECTED = new RegExp(`^(?:${INJECTING.join("|")})$`, "i")

/** Says why a manifest may not set this variable, or returns `undefined` if it may. */
export function variableProblem(name: string): string | undefined {
  if (!/^[A-Za-z_]\w*$/.test(name))
    return "a variable's name may contain only letters, digits and _, and cannot start with a digit"
  return PROTECTED.test(name) ? `${name} is protected, because it decides which code runs` : undefined
}
