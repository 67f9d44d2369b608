limma_tests <- function(folder) {
  samples <- read.csv(file.path(folder, "samples.csv"))
  path <- file.path(folder, "betas.bin")
  y <- t(matrix(readBin(path, "double", file.size(path) / 8), nrow(samples)))
  function() {
    fit <- limma::eBayes(limma::lmFit(y, model.matrix(~ age + sex, samples)))
    p.adjust(fit$p.value[, 2], "BH")
    fit$t[1:1000, 2]
  }
}

gene_sets <- function(folder) {
  manifest <- data.table::fread(file.path(folder, "manifest.csv"))
  function() {
    genes <- manifest[, list(size = .N, hit = max(hit)), keyby = gene]
    by_size <- order(genes$size)
    chance <- limma::tricubeMovingAverage(genes$hit[by_size])[order(by_size)]
    sets <- lapply(strsplit(readLines(file.path(folder, "sets.gmt")), "\t"), function(line) line[-(1:2)])
    members <- split(data.table::chmatch(unlist(sets), genes$gene), rep(seq_along(sets), lengths(sets)))
    total <- sum(chance)
    p <- vapply(members, function(own) {
      odds <- mean(chance[own]) / ((total - sum(chance[own])) / (nrow(genes) - length(own)))
      arguments <- list(sum(genes$hit[own]), length(own), nrow(genes) - length(own), sum(genes$hit), odds)
      do.call(BiasedUrn::pWNCHypergeo, c(arguments, lower.tail = FALSE)) + do.call(BiasedUrn::dWNCHypergeo, arguments)
    }, 0)
    p.adjust(p, "BH")
    p[1:200]
  }
}
