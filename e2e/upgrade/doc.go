// Package upgrade tests the way from the last release, built from git history, to this checkout.
package upgrade
