import type { ComponentChildren, VNode } from "preact";

interface Props {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, tools, children }: Props): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {tools && <div class="tools">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

export function Stat(props: { label: string; value: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <div class="stat">
      <dt>{props.label}</dt>
      <dd class="value">{props.value}</dd>
      <dd>{props.children}</dd>
    </div>
  );
}

export function DataTable({ columns, children }: { columns: string[]; children: ComponentChildren }): VNode {
  return (
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column} scope="col">
              {column}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}
