// The type of `h` in dom.js, which checks an element's or a component's properties.

import type { ComponentChildren, FunctionComponent, JSX, Key, VNode } from "./vendor/preact.js";

export interface DescribeElement {
  <Tag extends keyof JSX.IntrinsicElements>(
    tag: Tag,
    properties: string | JSX.IntrinsicElements[Tag],
    ...children: ComponentChildren[]
  ): VNode<any>;
  <Properties>(
    component: FunctionComponent<Properties>,
    properties: Properties & { key?: Key },
    ...children: ComponentChildren[]
  ): VNode<any>;
}
