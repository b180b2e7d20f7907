import { describe, expect, test } from "vitest";
import type { RowOptions } from "../../src/cli/import/row.js";
import { readRows } from "../../src/cli/import/rows.js";

async function rowsOf(content: string | Buffer, options: Partial<RowOptions> = {}, chunkBytes = 65_536) {
  const bytes = Buffer.from(content);
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, (_, at) =>
    bytes.subarray(at * chunkBytes, (at + 1) * chunkBytes),
  );
  const rows = [];
  for await (const { key, columns } of readRows(chunks, { keys: ["id"], ...options }))
    rows.push([...key, Object.fromEntries(columns)]);
  return rows;
}

const clean = 'id,name,zip\n007,"Wang, Li;\t""李""",01234\n008,"two\nlines",\n';
const expected = [
  ["007", { id: "007", name: 'Wang, Li;\t"李"', zip: "01234" }],
  ["008", { id: "008", name: "two\nlines", zip: "" }],
];
const delimited = (mark: string) =>
  `id${mark}name${mark}zip\n007${mark}"Wang, Li;\t""李"""${mark}01234\n008${mark}"two\nlines"${mark}\n`;
/** Spreadsheets leave a line break inside a cell as it is. */
const withBreaks = (text: string, lineBreak: string) => text.replace(/(?<!two)\n/g, lineBreak);

describe("CSV as spreadsheets save it gives the rows of the clean file", () => {
  test.each([
    ["clean", clean],
    ["byte-order mark", `\ufeff${clean}`],
    ["byte-order mark before a quote", `\ufeff"id"${clean.slice(2)}`],
    ["CRLF", withBreaks(clean, "\r\n")],
    ["CR", withBreaks(clean, "\r")],
    ["mixed line breaks", clean.replace("01234\n", "01234\r\n")],
    ["no last line break", clean.trimEnd()],
    ["semicolons", delimited(";")],
    ["tabs", delimited("\t"), { quote: "double" }],
    ["UTF-16", Buffer.from(`\ufeff${withBreaks(clean, "\r\n")}`, "utf16le"), { encoding: "utf-16" }],
    ["big-endian UTF-16", Buffer.from(clean, "utf16le").swap16(), { encoding: "utf-16be" }],
    ["GB 18030", Buffer.from(clean.replace("李", "\xc0\xee"), "latin1"), { encoding: "gb18030" }],
    ["a comma at the end of the header alone", clean.replace("zip", "zip,")],
    ["bars", delimited("|")],
    ["a space after each comma", delimited(", ")],
    ["a space before quoted names", delimited(", ").replace("name, zip", '"name", "zip"')],
    ["a sep= line", `sep=;\r\n${withBreaks(delimited(";"), "\r\n")}`],
    ["a sep= line with an unusual delimiter", `sep=^\n${delimited("^")}`],
    ["empty rows", `\n;;\n${delimited(";").replace("01234\n", "01234\n;;\n\n  \n")};;;;\n`],
    ["spaces around names", clean.replace("id,name,zip", " id ,name ,zip")],
    ["an empty last column", 'id,name,zip,\n007,"Wang, Li;\t""李""",01234,\n008,"two\nlines",,\n'],
  ])("%s", async (_name, content, options = {}) => {
    expect(await rowsOf(content, options)).toEqual(expected);
    expect(await rowsOf(content, options, 1)).toEqual(expected);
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
  ["a CRLF in a field of a CRLF file", 'id,a\r\n1,"x\r\ny"\r\n', {}, [["1", { id: "1", a: "x\r\ny" }]]],
  ["Excel's quoted TSV", 'id\ta\n1\t"The ""One"""\n', {}, [["1", { id: "1", a: 'The "One"' }]]],
  [
    "a TSV with no quoting",
    'id\ta\n1\t"x\n2\t12"\n',
    { quote: "none" },
    [
      ["1", { id: "1", a: '"x' }],
      ["2", { id: "2", a: '12"' }],
    ],
  ],
  [
    "Windows-1252, which is not Latin-1",
    Buffer.from("id\n\x80\xeb", "latin1"),
    { encoding: "windows-1252" },
    [["€ë", { id: "€ë" }]],
  ],
  [
    "a compound key",
    "a;b\n1;2\n1;3\n",
    { keys: ["b", "a"] },
    [
      ["2", "1", { a: "1", b: "2" }],
      ["3", "1", { a: "1", b: "3" }],
    ],
  ],
  ["no key, and equal rows", "a;b\n1,5;2\n1,5;2\n", { keys: [] }, [[{ a: "1,5", b: "2" }], [{ a: "1,5", b: "2" }]]],
  ["a header in brackets", "[a],[b]\n1,2\n", { keys: [] }, [[{ "[a]": "1", "[b]": "2" }]]],
  ["a nested key", '{"_id":{"$oid":"5f"}}', { keys: ["_id.$oid"] }, [["5f", { _id: { $oid: "5f" } }]]],
  ["a name with a dot, before a path", '{"a":{"b":1},"a.b":2}', { keys: ["a.b"] }, [["2", { a: { b: 1 }, "a.b": 2 }]]],
  ["an empty array", " [ ]\n", {}, []],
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
  ['id\ta\n1\t"x\n2\ty\n3\t12"\n', /^Line 2: a quote opens here and closes on line 4.*--quote none.*--quote double/],
  ['id\n"x\n12"\n', /^Line 2: a quote opens here and closes on line 3/],
  ['id\ta\n1\t12"\n', /^Line 2: there is a quote in the middle.*--quote none/],
  ["id,a,b,\n1,2\n", /^Line 2: it has 2 fields, but the header has 3/],
  ["id,a,\n1,2,3\n", /^Line 2: field 3 holds "3", but has no name/],
  ["id,a,b\n1,Wang, Li,\n", /^Line 2: it has 4 fields.*end the header in one too/],
  ["a,b;c\n", /^Line 1: the header can be split at "," or at ";"/, { keys: [] }],
  ["Report\na,b\n1,2\n", /^Line 2: it has 2 fields.*line 1 is a title.*--skip-lines/, { keys: [] }],
  ["Report,\na,b\n1,2\n", /^Line 2: field 2 holds "b".*line 1 is a title/, { keys: [] }],
  [Buffer.from("a,b\n1,2", "utf16le"), /^Line 1: the header holds a zero byte.*--encoding/, { keys: [] }],
  [Buffer.from("id\r\n1\r\n\ud800x", "utf16le"), /^Line 3: its bytes are not UTF-16/, { encoding: "utf-16" }],
  ["a,b\n1,2\n1,2\n", /^Line 3: the key "1", "2" is repeated: line 2/, { keys: ["a", "b"] }],
  ["a,b\n1,\n", /^Line 2: the key "b" is missing/, { keys: ["a", "b"] }],
  ['{"id":{"$oid":"5f"}}', /^Line 1: the key "id" must be a string.*--key "id.\$oid"/],
  ['{"a":{"c":1}}', /^Line 1: the key "a.b" is missing. It has "a.c"/, { keys: ["a.b"] }],
  ['[{"id":1},{"id":2},{"id":1}]', /^Line 1, item 3: the key "1" is repeated: item 1/],
  ['[{"id":1},\n{"id":2,}]', /^Line 2, item 2: This is not valid JSON/],
  ['[{"id":1},\n{"id":2}\n', /^Line 2: the array is never closed/],
  ['[{"id":1}{"id":2}]', /^Line 1, after item 1: a comma is missing/],
  ['[{"id":1},]', /^Line 1, after item 1: an object must follow/],
  ['[{"id":1}]\n{"id":2}', /^Line 2, after item 1: the text goes on/],
  ["[1,2]", /^Line 1: this is not an object/, { keys: [] }],
  ['{"id":1}\n{"ID":2}\n', /^Line 2: the key "id" is missing. Did you mean --key "ID"/],
  ['{"id":null}', /^Line 1: the key "id" must be a string or a whole number/],
  ['{"id":1}\n{"id":"1"}', /^Line 2: the key "1" is repeated/],
  ['{"id":9007199254740993}', /^Line 1: The number 9007199254740993 would become 9007199254740992/],
  ['{"id":1,"a":[1e400]}', /^Line 1: The number 1e400 would become Infinity/],
  ['{"id":1,"a":1e-400}', /^Line 1: The number 1e-400 would become 0/],
  ['{"id":1,"a":1234567890123456.78}', /^Line 1: The number 1234567890123456.78 would become/],
  ['{"id":1,"a":{},"\\u0061" :2}', /^Line 1: The name "a" comes twice/],
])("refuses %j", async (content, message, options = {}) => {
  await expect(rowsOf(content, options)).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringMatching(message),
  });
});

describe("JSON as tools export it gives the same rows", () => {
  const objects = [{ id: 1, a: '}"\\', b: [{ c: "{李" }] }, { id: "],[" }];
  test.each([
    ["lines", objects.map((each) => JSON.stringify(each)).join("\n")],
    ["indented objects", objects.map((each) => JSON.stringify(each, null, 2)).join("\n")],
    ["an array on one line", JSON.stringify(objects)],
    ["an indented array", `\ufeff\r\n${JSON.stringify(objects, null, "\t").replaceAll("\n", "\r\n")}`],
  ])("%s", async (_name, content) => {
    const rows = objects.map((each) => [String(each.id), each]);
    expect(await rowsOf(content)).toEqual(rows);
    expect(await rowsOf(content, {}, 1)).toEqual(rows);
  });
});

test("an array on one line is read no further ahead than its opening", async () => {
  let made = 0;
  const endless = (function* () {
    for (yield "["; ; made++) yield `{"a":"${"x".repeat(10_000)}"},`;
  })();
  let read = 0;
  for await (const _ of readRows(endless, { keys: [] })) if (++read === 100) break;
  expect(made).toBeLessThanOrEqual(100);
});

test("lines and keys are still known far into a long file", async () => {
  const body = Array.from({ length: 12_000 }, (_, n) => `${n},"${"x".repeat(20)}\r\ny"\r\n`).join("");
  await expect(rowsOf(`id,a\r\n${body}17,z\r\n`)).rejects.toThrow('Line 24002: the key "17" is repeated: line 36');
});

test.each(["", '{"a":"'])("a record that never ends is refused at the limit: %j", async (start) => {
  const endless = (function* () {
    yield start;
    for (const chunk = Buffer.alloc(2 ** 20, "x"); ; ) yield chunk;
  })();
  await expect(readRows(endless, { keys: ["id"] }).next()).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
});
