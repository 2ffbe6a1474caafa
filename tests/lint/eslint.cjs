const { configs } = require("@eslint/js");

const names = (words) => Object.fromEntries(words.split(" ").map((name) => [name, "readonly"]));

module.exports = [
  { ignores: ["**/target/", "engine/sdk/"] },
  configs.recommended,
  { files: ["bench/**"], languageOptions: { globals: names("process") } },
];
