// Bundles the shop twice: as ES modules, as Vite does, and as classic scripts, as webpack does.
import { rspack } from "@rspack/core";

const jsx = {
  test: /\.jsx$/,
  loader: "builtin:swc-loader",
  options: {
    jsc: {
      target: "es2022",
      parser: { syntax: "ecmascript", jsx: true },
      transform: { react: { runtime: "automatic" } },
    },
  },
};

const config = (name, module) => ({
  mode: "production",
  entry: "./shop/main.jsx",
  module: { rules: [jsx] },
  experiments: { css: true, outputModule: module },
  output: {
    module,
    path: `${process.argv[2]}/${name}`,
    publicPath: "/assets/",
    filename: "[name].js",
    chunkFilename: "chunk-[contenthash].js",
    clean: true,
  },
});

rspack([config("modules", true), config("classic", false)], (error, stats) => {
  if (error || stats.hasErrors()) {
    console.error(error ?? stats.toString("errors-only"));
    process.exitCode = 1;
  }
});
