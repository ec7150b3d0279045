// Prints a line for each error that the validator which CDK bundles finds in
// the templates that the arguments name.
import { CompositeEngine, TemplateFile } from '@aws/cloudformation-validate'

const engine = new CompositeEngine()
for (const path of process.argv.slice(2)) {
  for (const { severity, ruleId, message } of engine.validateTemplate(new TemplateFile(path)).diagnostics) {
    if (severity === 'FATAL' || severity === 'ERROR') console.log(`${path}: ${ruleId}: ${message}`)
  }
}
