read_sets <- function(folder) {
  lapply(strsplit(readLines(file.path(folder, "sets.gmt")), "\t", fixed = TRUE), function(line) unique(line[-(1:2)]))
}
read_gene_sets <- function(folder) function() lengths(read_sets(folder))
read_manifest <- function(folder) function() head(fread(file.path(folder, "manifest.csv"))$start, 1000)
read_bed <- function(folder, number) fread(file.path(folder, sprintf("set%d.bed", number)), col.names = c("chrom", "start", "end"))
read_regions <- function(folder) function() head(read_bed(folder, 0)[, name := paste0(chrom, ":", start, "-", end)]$end, 1000)

gene_sets <- function(folder) {
  manifest <- fread(file.path(folder, "manifest.csv"))
  function() {
    genes <- manifest[, list(size = .N, hit = max(hit)), keyby = gene]
    by_size <- order(genes$size)
    chance <- limma::tricubeMovingAverage(genes$hit[by_size])[order(by_size)]
    sets <- read_sets(folder)
    members <- split(chmatch(unlist(sets), genes$gene), rep(seq_along(sets), lengths(sets)))
    total <- sum(chance)
    p <- vapply(members, function(own) {
      odds <- mean(chance[own]) / ((total - sum(chance[own])) / (nrow(genes) - length(own)))
      arguments <- list(sum(genes$hit[own]), length(own), nrow(genes) - length(own), sum(genes$hit), odds)
      do.call(BiasedUrn::pWNCHypergeo, c(arguments, lower.tail = FALSE)) + do.call(BiasedUrn::dWNCHypergeo, arguments)
    }, 0)
    p.adjust(p, "BH")
    p[1:50]
  }
}

region_sets <- function(folder) {
  manifest <- fread(file.path(folder, "manifest.csv"))[, end := start]
  function() sapply(0:4, function(number) {
    regions <- setkey(read_bed(folder, number)[, end := end - 1L], chrom, start, end)
    inside <- !is.na(foverlaps(manifest, regions, mult = "first", which = TRUE))
    phyper(sum(manifest$hit[inside]) - 1, sum(inside), sum(!inside), sum(manifest$hit), lower.tail = FALSE)
  })
}

nearest <- function(folder) {
  both <- lapply(0:1, read_bed, folder = folder)
  function() {
    centres <- lapply(both, function(bed) bed[, .(chrom, at = (start + end - 1) / 2, name = paste0(chrom, ":", start, "-", end))])
    found <- centres[[2]][centres[[1]], .(i.name, x.name, distance = abs(x.at - i.at)), on = .(chrom, at), roll = "nearest", mult = "first"]
    head(found$distance, 1000)
  }
}

cell_types <- function(folder) {
  expression <- read_matrix(file.path(folder, "expression.csv"))
  genes <- fread(file.path(folder, "genes.csv"))$gene
  function() {
    shares <- t(expression) / colSums(expression)
    specificity <- t(shares) / colSums(shares)
    observed <- colSums(specificity[genes, ])
    null <- replicate(9999, colSums(specificity[sample.int(nrow(specificity), length(genes)), ]))
    rowMeans(null >= observed)
    observed / rowMeans(null)
  }
}

overlap <- function(folder) {
  lists <- strsplit(readLines(file.path(folder, "lists.txt")), ",")
  function() combn(lists, 2, function(pair) {
    shared <- intersect(pair[[1]], pair[[2]])
    paste(sort(shared), collapse = ";")
    length(shared)
  })
}
