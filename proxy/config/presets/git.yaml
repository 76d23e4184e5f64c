# The reference git server, mcp-server-git. `$base` is the upstream's paths_base.
server: mcp[-_]server[-_]git\b|mcp/git\b

tools:
  git_status: {risk: read, paths: repo_path, summary: "Show the status of {repo_path}"}
  git_branch: {risk: read, paths: repo_path, summary: "List the branches of {repo_path}"}
  git_diff_unstaged: {risk: read, paths: repo_path, labels: untrusted, summary: "Show unstaged changes in {repo_path}"}
  git_diff_staged: {risk: read, paths: repo_path, labels: untrusted, summary: "Show staged changes in {repo_path}"}
  git_diff: {risk: read, paths: repo_path, labels: untrusted, summary: "Compare {repo_path} with {target}"}
  git_log: {risk: read, paths: repo_path, labels: untrusted, summary: "Show the history of {repo_path}"}
  git_show: {risk: read, paths: repo_path, labels: untrusted, summary: "Show {revision} of {repo_path}"}

  git_add:
    risk: write
    paths: files
    paths_base: "input.repo_path.matches('^~?/') ? input.repo_path : $base + '/' + input.repo_path"
    summary: "Stage {files} in {repo_path}"
    subject: input.repo_path
  git_commit:
    risk: write
    paths: repo_path
    summary: "Commit in {repo_path}: {message}"
    subject: paths[0]
    facts:
      # The arguments do not say what is committed. This does, and staging more voids the approval.
      staged: {tool: git_diff_staged, input: {repo_path: input.repo_path}}
  git_create_branch:
    {risk: write, paths: repo_path, summary: "Create the branch {branch_name} in {repo_path}", subject: "paths[0]"}
  git_checkout: {risk: write, paths: repo_path, summary: "Switch {repo_path} to {branch_name}", subject: "paths[0]"}
  git_reset:
    risk: destructive
    paths: repo_path
    summary: "Unstage everything in {repo_path}"
    subject: paths[0]
    facts:
      staged: {tool: git_diff_staged, input: {repo_path: input.repo_path}}
