// Runs CDK's published auto-delete handler on one event from Lambda's runtime
// API. It is lighter than Lambda's own Node.js runtime, which favours CDK.
const http = require('node:http')
const https = require('node:https')
const path = require('node:path')

// The handler answers only by https on port 443. Send that to the sandbox.
const sandbox = new URL(process.env.AWS_ENDPOINT_URL)
https.request = (options, callback) =>
  http.request({ ...options, hostname: sandbox.hostname, port: sandbox.port }, callback)

const { handler } = require(path.join(__dirname,
  'node_modules/aws-cdk-lib/custom-resource-handlers/dist/aws-ecr/auto-delete-images-handler/index.js'))

const api = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation`
http.get(`${api}/next`, async (next) => {
  let event = ''
  for await (const chunk of next) event += chunk
  await handler(JSON.parse(event), {})
  http.request(`${api}/${next.headers['lambda-runtime-aws-request-id']}/response`, { method: 'POST' }).end('null')
  http.get(`${api}/next`)
})
