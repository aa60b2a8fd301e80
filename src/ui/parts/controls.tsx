import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { LIMITS } from "../../model/limits.ts";
import { Icon } from "./icon.tsx";

interface Bound<T> {
  value: T;
  onChange(value: T): void;
}

interface SearchProps extends Bound<string> {
  label: string;
  /** Called on Enter, with the text trimmed, unless that is empty. */
  onSubmit(text: string): void;
}

/** The slash key puts the cursor in it. */
export function Search({ label, value, onChange, onSubmit }: SearchProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focus = (event: KeyboardEvent): void => {
      if (event.key !== "/" || (event.target as Element).closest("input, select, dialog")) return;
      event.preventDefault();
      input.current?.focus();
    };
    document.addEventListener("keydown", focus);
    return () => document.removeEventListener("keydown", focus);
  }, []);
  return (
    <label class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={1024}
        spellcheck={false}
        enterkeyhint="search"
        value={value}
        onKeyDown={({ key, isComposing }) => key === "Enter" && !isComposing && value.trim() && onSubmit(value.trim())}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </label>
  );
}

export function Toggle({ value, onChange, children }: Bound<boolean> & { children: ComponentChildren }): VNode {
  return (
    <button type="button" class="toggle" aria-pressed={value} onClick={() => onChange(!value)}>
      {children}
    </button>
  );
}

/** A radio button if it has a `group`, else a checkbox. */
export function Choice(props: Bound<boolean> & { label: string; hint: string; group?: string }): VNode {
  const { value: checked, group } = props;
  const onChange = (): void => props.onChange(!checked);
  return (
    <label class="choice">
      <input {...(group ? { type: "radio", name: group } : { type: "checkbox" })} {...{ checked, onChange }} />
      <span>
        {props.label}
        <small>{props.hint}</small>
      </span>
    </label>
  );
}

export function ReasonField({ value, onChange }: Bound<string>): VNode {
  return (
    <label class="field">
      Reason
      <input
        type="text"
        placeholder="For whoever reads the history next"
        maxLength={LIMITS.reasonCharacters}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </label>
  );
}
