import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
    },
  },
  // The portal's script, and the functions that its tests hand to the browser.
  { files: ["**/portal/**/*.js"], languageOptions: { globals: globals.browser } },
];
