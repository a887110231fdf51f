import { forgetWithdrawn } from "./storage.js";

await forgetWithdrawn();
