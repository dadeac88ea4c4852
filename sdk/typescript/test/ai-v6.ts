// Makes `ai` mean version 6, for the adapter and the tests alike.
import { registerHooks } from "node:module";

registerHooks({ resolve: (name, context, next) => next(name.replace(/^ai(?=$|\/)/, "ai-v6"), context) });
