// The Pi extension through which agentflow hands over a prompt and takes back a typed answer.
// It is loaded before the profile's own extensions.

import { readFileSync } from "node:fs";

const { model, thinking, outputTool, schema } = JSON.parse(
  readFileSync(process.env.AGENTFLOW_PI_BRIDGE, "utf8"),
);

export default function (pi) {
  let skillLike;

  // The prompt comes as a JSON string, because Pi trims its input and runs a leading `/command`.
  pi.on("input", ({ source, text }, context) => {
    if (source === "extension") return undefined;
    requireSettings(pi, context);
    const prompt = JSON.parse(text);
    if (!prompt.startsWith("/skill:")) return { action: "transform", text: prompt };
    skillLike = prompt;
    return { action: "transform", text: ` ${prompt}` };
  });

  // Skills are expanded after the hook above. A space held that off, and now it goes again.
  pi.on("message_end", ({ message }) => {
    if (message.role !== "user" || skillLike === undefined) return undefined;
    const content = [{ type: "text", text: skillLike }];
    skillLike = undefined;
    return { message: { ...message, content } };
  });

  if (schema) {
    pi.registerTool({
      name: outputTool,
      label: outputTool,
      description: "Give your final answer. Call this once, on its own, when the work is done.",
      promptSnippet: "Give your final answer",
      promptGuidelines: [`End by calling ${outputTool}. An answer in prose is not read.`],
      parameters: schema,
      execute: async () => ({
        content: [{ type: "text", text: "The answer is recorded." }],
        details: {},
        terminate: true,
      }),
    });
  }
}

// Pi takes the nearest model and thinking level that it has, without a word.
function requireSettings(pi, context) {
  const { provider, id } = context.model ?? {};
  if (model && id && model !== id && model !== `${provider}/${id}`) {
    refuse(`Pi would run ${provider}/${id} for the model "${model}"; give the exact id`);
  }
  if (thinking && thinking !== pi.getThinkingLevel()) {
    refuse(`Pi has no reasoning_effort "${thinking}" for ${id}; choose another or remove it`);
  }
}

function refuse(reason) {
  console.error(reason);
  process.exit(78);
}
