// Runs `input.cmd` to its end in Codex's code mode.
let result = await tools.exec_command(input);
let output = result.output;
while (result.session_id != null) {
  result = await tools.write_stdin({ session_id: result.session_id, chars: "" });
  output += result.output;
}
text(output);
