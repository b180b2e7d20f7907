// `print-sum.mjs TARGET` prints 55, or why it could not.
import { sum } from "./sum.mjs";

sum(process.argv[2]).then(
  (total) => console.log(total),
  (error) => console.log(`${error.code}: ${error.message}`),
);
