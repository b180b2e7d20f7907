import { describe, expect, test } from "vitest";
import type { RowOptions } from "../../src/cli/import/row.js";
import { readRows } from "../../src/cli/import/rows.js";

async function rowsOf(content: string | Buffer, options: Partial<RowOptions> = {}, chunkBytes = 65_536) {
  const bytes = Buffer.from(content);
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, at) =>
    bytes.subarray(at * chunkBytes, (at + 1) * chunkBytes),
  );
  const rows = [];
  for await (const { key, columns } of readRows(chunks, { key: "id", ...options }))
    rows.push([key, Object.fromEntries(columns)]);
  return rows;
}

const clean = 'id,name,zip\n007,"Wang, Li;\t""李""",01234\n008,"two\nlines",\n';
const expected = [
  ["007", { id: "007", name: 'Wang, Li;\t"李"', zip: "01234" }],
  ["008", { id: "008", name: "two\nlines", zip: "" }],
];
const delimited = (mark: string) =>
  `id${mark}name${mark}zip\n007${mark}"Wang, Li;\t""李"""${mark}01234\n008${mark}"two\nlines"${mark}\n`;

describe("CSV as spreadsheets save it gives the rows of the clean file", () => {
  test.each([
    ["clean", clean],
    ["byte-order mark", `\ufeff${clean}`],
    ["byte-order mark before a quote", `\ufeff"id"${clean.slice(2)}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["mixed line breaks", clean.replace("01234\n", "01234\r\n")],
    ["no last line break", clean.trimEnd()],
    ["semicolons", delimited(";")],
    ["tabs", delimited("\t")],
    ["bars", delimited("|")],
    ["a space after each comma", delimited(", ")],
    ["a space before quoted names", delimited(", ").replace("name, zip", '"name", "zip"')],
    ["a sep= line", `sep=;\r\n${delimited(";").replaceAll("\n", "\r\n")}`],
    ["a sep= line with an unusual delimiter", `sep=^\n${delimited("^")}`],
    ["empty rows", `\n;;\n${delimited(";").replace("01234\n", "01234\n;;\n\n  \n")};;;;\n`],
    ["spaces around names", clean.replace("id,name,zip", " id ,name ,zip")],
    ["an empty last column", 'id,name,zip,\n007,"Wang, Li;\t""李""",01234,\n008,"two\nlines",,\n'],
  ])("%s", async (_name, content) => {
    expect(await rowsOf(content)).toEqual(expected);
    expect(await rowsOf(content, {}, 1)).toEqual(expected);
  });
});

test.each([
  ["a delimiter inside a quoted name", '"a,b,c";id\n1;2\n', {}, [["2", { "a,b,c": "1", id: "2" }]]],
  ["commas in the names of a semicolon file", "id;a,b,c\n1;2,5\n", {}, [["1", { id: "1", "a,b,c": "2,5" }]]],
  ["one column", "id\n007\n", {}, [["007", { id: "007" }]]],
  ["one column with its delimiter named", "id\na;b\n", { delimiter: "," }, [["a;b", { id: "a;b" }]]],
  ["a key column in another case", "ID,a\n1,2\n", {}, [["1", { ID: "1", a: "2" }]]],
  ["the exact key among similar ones", "ID,id\n1,2\n", {}, [["2", { ID: "1", id: "2" }]]],
  ["spaces in values", "id,a\n 1, 2 \n", {}, [[" 1", { id: " 1", a: " 2 " }]]],
  ["empty fields in a padded tab file", "id\t a\t b\n1\t\t 2\n", {}, [["1", { id: "1", a: "", b: "2" }]]],
  ["a CRLF in a field of an LF file", 'id,a\n1,"x\r\ny"\n', {}, [["1", { id: "1", a: "x\r\ny" }]]],
  ["U+FEFF at the start of a later line", "id\n\ufeffa\n", {}, [["\ufeffa", { id: "\ufeffa" }]]],
  ["a skipped title", 'The "report\n\nid,a\n1,2\n', { skipLines: 1 }, [["1", { id: "1", a: "2" }]]],
  ["a header alone", "id,a\n", {}, []],
  [
    "JSON Lines",
    '\ufeff{"id":7,"a":[null]}\r\n\r\n{"id":"x"}',
    {},
    [
      ["7", { id: 7, a: [null] }],
      ["x", { id: "x" }],
    ],
  ],
  [
    "JSON numbers that survive, and a name in two objects",
    '{"id":"9e999","a":[1.50,1e21,0.10000000000000001,-0,{"id":1,"b":"\\"id\\":"}]}',
    {},
    [["9e999", { id: "9e999", a: [1.5, 1e21, 0.1, -0, { id: 1, b: '"id":' }] }]],
  ],
])("reads %s", async (_name, content, options, rows) => {
  expect(await rowsOf(content, options)).toEqual(rows);
});

test.each([
  ["id,a\n1,2\n3\n", /^Line 3: it has 1 field, but the header has 2/],
  ["id,a\n1,Wang, \n", /^Line 2: it has 3 fields/],
  ['id,a\r\n1,"x\r\ny"\r\n2,3,4\r\n', /^Line 4: it has 3 fields/],
  ['id,a\n1,2\n3,"open\n4,5\n', /^Line 3: a quote is opened and never closed/],
  ['id,a\n1,5" nail\n', /^Line 2: there is a quote in the middle/],
  ['id,a\n1,"a"b\n', /^Line 2: a field goes on after its closing quote/],
  ["id,a\n1,2\n ,3\n", /^Line 3: the key "id" is missing/],
  ["id,a\n1,2\n\n1,3\n", /^Line 4: the key "1" is repeated: line 2/],
  ["Report,\nid,a\n1,2\n", /^Line 1: the header has no key column "id".*"Report".*title/],
  ["id\nid;a\n1;2\n", /^Line 2: it has 2 fields.*--delimiter/],
  ["id,a, a\n", /^Line 1: the header has the column "a" twice/],
  ["id,,a\n1,,2\n3,x,4\n", /^Line 3: field 2 holds "x", but has no name/],
  ["ID,Id\n", /^Line 1: the key column could be "ID" or "Id"/],
  ["id,a;id\n", /^Line 1: the header can be split at "," or at ";"/],
  ["id,a\n1,2\nid,a\n", /^Line 3: the header is repeated/],
  [Buffer.from("id,a\r1,2\r3,Zo\xeb\r", "latin1"), /^Line 3: its bytes are not UTF-8/],
  [Buffer.from("id\n李").subarray(0, -1), /^Line 2: its bytes are not UTF-8/],
  [Buffer.from("\ufeffid,a\n", "utf16le"), /^Line 1: its bytes are not UTF-8/],
  [" \n", /^The file is empty/],
  ['{"id":1}\n{"id":\n', /^Line 2: .*not valid JSON/],
  ['{"id":1}\n7\n', /^Line 2: this is not an object/],
  ['[\n{"id":1}\n]\n', /^Line 1: this is an array/],
  ['{"id":1}\n{"ID":2}\n', /^Line 2: the key "id" is missing. Did you mean --key "ID"/],
  ['{"id":null}', /^Line 1: the key "id" must be a string or a whole number/],
  ['{"id":1}\n{"id":"1"}', /^Line 2: the key "1" is repeated/],
  ['{"id":9007199254740993}', /^Line 1: The number 9007199254740993 would become 9007199254740992/],
  ['{"id":1,"a":[1e400]}', /^Line 1: The number 1e400 would become Infinity/],
  ['{"id":1,"a":1e-400}', /^Line 1: The number 1e-400 would become 0/],
  ['{"id":1,"a":1234567890123456.78}', /^Line 1: The number 1234567890123456.78 would become/],
  ['{"id":1,"a":{},"\\u0061" :2}', /^Line 1: The name "a" comes twice/],
])("refuses %j", async (content, message) => {
  await expect(rowsOf(content)).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringMatching(message),
  });
});

test("lines and keys are still known far into a long file", async () => {
  const body = Array.from({ length: 12_000 }, (_, n) => `${n},"${"x".repeat(20)}\r\ny"\r\n`).join("");
  await expect(rowsOf(`id,a\r\n${body}17,z\r\n`)).rejects.toThrow('Line 24002: the key "17" is repeated: line 36');
});

test("a line that never ends is refused at the limit", async () => {
  const endless = (function* () {
    for (const chunk = Buffer.alloc(2 ** 20, "x"); ; ) yield chunk;
  })();
  await expect(readRows(endless, { key: "id" }).next()).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
});
