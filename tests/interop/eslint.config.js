import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

// These files predate the linter. Every other TypeScript file is linted.
const unlintedFiles = [
  "lib/apps/host.ts",
  "lib/apps/render.ts",
  "lib/client.ts",
  "lib/connect.ts",
  "lib/issuer.ts",
  "lib/sign-in.ts",
  "lib/sign.ts",
  "lib/talk.ts",
];

export default defineConfig(globalIgnores([".cache", ...unlintedFiles]), {
  files: ["**/*.ts"],
  extends: [js.configs.recommended, typescript.configs.recommended],
});
