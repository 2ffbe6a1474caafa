const { configs } = require("@eslint/js");

const names = (words) => Object.fromEntries(words.split(" ").map((name) => [name, "readonly"]));

module.exports = [
  { ignores: ["**/target/", "engine/dashboard/vendor/"] },
  configs.recommended,
  { files: ["bench/**"], languageOptions: { globals: names("process URL") } },
  { files: ["tests/service/**"], languageOptions: { globals: names("process") } },
  { files: ["configs/**"], languageOptions: { globals: names("parsePrice") } },
  {
    files: ["engine/dashboard/**", "plugins/examples/**"],
    // The type checker knows the globals of a browser and of a plugin.
    rules: { "no-undef": "off" },
  },
  {
    files: ["engine/src/net/render/scripts/**"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off" },
  },
];
