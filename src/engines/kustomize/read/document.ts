import { FieldsDocument } from '../../../yaml/document.ts';
import { withMarks, withoutMarks, type Marks } from './marks.ts';

/** A kustomization whose fields can be rearranged. Its `# addonpin:` comments are written anew. */
export class KustomizationDocument extends FieldsDocument {
  constructor(text: string, file: string, model = text) {
    super(withoutMarks(text), file, model);
  }

  toText(marks: Marks): string {
    return withMarks(this.text(), marks);
  }
}
