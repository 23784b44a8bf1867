// Package job keeps track of a served program and its descendants, and can make this process pass for the program.
package job
