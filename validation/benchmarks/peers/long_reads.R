regions <- function(folder) function() {
  calls <- fread(file.path(folder, "sample.bed"), select = c(1, 2, 4, 10, 12), col.names = c("chrom", "start", "code", "reads", "modified"))
  calls <- calls[code == "m" & reads >= 5][, end := start]
  windows <- fread(file.path(folder, "windows.bed"), col.names = c("chrom", "start", "end"))[, `:=`(end = end - 1L, id = .I)]
  setkey(windows, chrom, start, end)
  means <- foverlaps(calls, windows, nomatch = NULL)[, .(modified = sum(modified), reads = sum(reads), .N), keyby = id]
  head(means[N >= 10, modified / reads], 1000)
}

read_bedmethyl <- function(folder) function() {
  calls <- fread(file.path(folder, "sample.bed"), select = c(1, 2, 4, 6, 10, 12), col.names = c("chrom", "start", "code", "strand", "reads", "modified"))
  sites <- calls[code == "m"][strand == "-", start := start - 1L][, .(modified = sum(modified), reads = sum(reads)), by = .(chrom, start)]
  head(sites[, modified / reads], 1000)
}
