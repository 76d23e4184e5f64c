# The reference filesystem server, @modelcontextprotocol/server-filesystem.
server: server-filesystem|mcp/filesystem

tools:
  read_file: &content {risk: read, paths: path, labels: untrusted, summary: "Read {path}"}
  read_text_file: *content
  read_media_file: *content
  read_multiple_files: {risk: read, paths: paths, labels: untrusted, summary: "Read {paths}"}
  list_directory: &listing {risk: read, paths: path, summary: "List {path}"}
  list_directory_with_sizes: *listing
  directory_tree: *listing
  search_files: {risk: read, paths: path, summary: "Search {path} for {pattern}"}
  get_file_info: {risk: read, paths: path, summary: "Read the size and dates of {path}"}
  list_allowed_directories: {risk: read, paths: [], summary: List the folders that the server may use}

  write_file:
    risk: write
    paths: path
    summary: "Write {path}"
    subject: paths[0]
    facts: &current
      # Optional, since a new file has no content.
      current: {tool: read_text_file, input: {path: input.path}, keep: result.content, optional: true}
    compare:
      Content: {from: facts.current, to: input.content}
  edit_file:
    risk: write
    paths: path
    summary: "Edit {path}"
    subject: paths[0]
    facts: *current
    compare:
      Content:
        from: facts.current
        to: apply_edits(facts.current, input.edits.map(e, e.oldText), input.edits.map(e, e.newText))
  create_directory: {risk: write, paths: path, summary: "Create the folder {path}", subject: "paths[0]"}
  # Rules see a folder's own path and not the files in it, so no allow rule may waive a move.
  move_file:
    risk: destructive
    paths: [source, destination]
    summary: "Move {source} to {destination}"
    subject: paths[0]
