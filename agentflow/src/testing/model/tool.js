// Calls the tool `input.name` in Codex's code mode.
const result = await tools[input.name](input.args);
text(result?.content?.map((block) => block.text).join("\n") ?? result);
