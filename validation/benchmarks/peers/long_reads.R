regions <- function(folder) function() {
  library(data.table)
  calls <- fread(file.path(folder, "sample.bed"), select = c(1, 2, 4, 10, 12), col.names = c("chrom", "start", "code", "reads", "modified"))
  calls <- calls[code == "m" & reads >= 5][, end := start]
  windows <- fread(file.path(folder, "windows.bed"), col.names = c("chrom", "start", "end"))[, `:=`(end = end - 1L, id = .I)]
  setkey(windows, chrom, start, end)
  means <- foverlaps(calls, windows, nomatch = NULL)[, .(modified = sum(modified), reads = sum(reads), .N), keyby = id]
  head(means[N >= 10, modified / reads], 1000)
}
