// Prints the API's JSON as TypeScript, so that the page cannot use a field that the daemon does not send.

import openapiTS, { astToString } from "openapi-typescript";
import { startDemo } from "./rig.js";

const demo = await startDemo();
const document = await (await fetch(`${demo.url}/openapi.json`)).json();
await demo.stop();
console.log(astToString(await openapiTS(document, { rootTypes: true, rootTypesNoSchemaPrefix: true })));
