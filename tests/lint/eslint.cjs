const { configs } = require("@eslint/js");

const names = (words) => Object.fromEntries(words.split(" ").map((name) => [name, "readonly"]));

module.exports = [
  { ignores: ["**/target/"] },
  configs.recommended,
  { files: ["bench/**"], languageOptions: { globals: names("process URL") } },
  {
    files: ["engine/dashboard/**"],
    // The type checker knows the browser's globals.
    rules: { "no-undef": "off" },
  },
];
