package report

var Specified = specified
