// Package model checks claims and undo against a reference model of several patches on one Deployment.
//
// The model knows each list item by an identity that is not in the object, and shares no code with the product. A story is a
// list of steps. Each is played on the model, and on the proposal controller, the patch controller and the gate over a real
// API server. The test stands in for the controllers' queues and cache, so that a seed fixes the order of their passes.
package model
