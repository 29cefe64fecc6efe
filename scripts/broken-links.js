import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const CODE_BLOCK = /^ *```[^]*?^ *```/gm;
const LINK = /\]\(([^)\s]+)\)/g;
const HEADING = /^#+ (.+)/gm;

const proseOf = (page) => readFileSync(page, 'utf8').replaceAll(CODE_BLOCK, '');

/** The anchor that GitHub gives to a heading. */
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replaceAll(/[^\p{L}\p{N}_ -]/gu, '')
    .replaceAll(' ', '-');

const hasAnchor = (page, anchor) =>
  [...proseOf(page).matchAll(HEADING)].some(([, heading]) => anchorOf(heading) === anchor);

/** Describes each relative link of a Markdown page that leads to no file, or to no heading. */
export function brokenLinks(page) {
  return [...proseOf(page).matchAll(LINK)].flatMap(([, link]) => {
    if (URL.canParse(link)) return [];
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(target)) return [`${link} leads to no file`];
    const isMissing = anchor && target.endsWith('.md') && !hasAnchor(target, anchor);
    return isMissing ? [`${link} leads to no heading`] : [];
  });
}
